package wordpiece

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// An addedToken is taken whole wherever it occurs in a text.
type addedToken struct {
	ID         int32
	Content    string
	Special    bool
	Normalized *bool // by default, unless it is special
	SingleWord bool  `json:"single_word"`
}

// UnmarshalJSON reads an object, or just the content.
func (a *addedToken) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, &a.Content)
	}
	type fields addedToken
	return json.Unmarshal(data, (*fields)(a))
}

func (a *addedToken) isNormalized() bool {
	if a.Normalized == nil {
		return !a.Special
	}
	return *a.Normalized
}

// numberTokens gives each token its id in the vocabulary, or else the next one
// after it. Like the reference, it takes only their order from the files.
func numberTokens(vocabulary map[string]int32, listed, special []addedToken) map[string]addedToken {
	added, next := map[string]addedToken{}, int32(len(vocabulary))
	add := func(token addedToken) {
		if earlier, ok := added[token.Content]; ok {
			token.ID = earlier.ID
		} else if token.ID, ok = vocabulary[token.Content]; !ok {
			token.ID = next
		}
		added[token.Content], next = token, max(next, token.ID+1)
	}
	for _, token := range listed {
		add(token)
	}
	for _, token := range special {
		if _, ok := added[token.Content]; !ok {
			token.Special = true
			add(token)
		}
	}
	return added
}

// matchTokens makes t find the added tokens in a text.
func (t *Tokenizer) matchTokens(added map[string]addedToken, exceptSpecial bool) (err error) {
	raw, normalized := map[string]int32{}, map[string]int32{}
	for content, token := range added {
		switch {
		case token.SingleWord:
			return modelfile.Unsupportedf("its tokenizer", "the added token %q has single_word set", content)
		case token.Special && exceptSpecial:
		case token.isNormalized():
			content = t.normalizer.apply(content)
			if id, taken := normalized[content]; !taken || token.ID < id {
				normalized[content] = token.ID
			}
		default:
			raw[content] = token.ID
		}
	}
	if t.raw, err = newMatcher(raw); err == nil {
		t.normalized, err = newMatcher(normalized)
	}
	return err
}

const notAdded = -1

// A matcher finds added tokens, the leftmost and then the longest first.
type matcher struct {
	ids     map[string]int32
	pattern *regexp.Regexp // nil if there are none
	longest int            // in bytes
}

func newMatcher(ids map[string]int32) (m matcher, err error) {
	var quoted []string
	for token := range ids {
		if token != "" {
			quoted, m.longest = append(quoted, regexp.QuoteMeta(token)), max(m.longest, len(token))
		}
	}
	if len(quoted) == 0 {
		return m, nil
	}
	if m.pattern, err = regexp.Compile(strings.Join(quoted, "|")); err != nil {
		return m, modelfile.Invalidf("its tokenizer", "the added tokens cannot be searched for: %.200q", err)
	}
	m.ids = ids
	m.pattern.Longest()
	return m, nil
}

// cut divides text around the first token that starts before end. If there is
// none it divides text at end, and the id is notAdded.
func (m matcher) cut(text string, end int) (before string, id int32, after string) {
	if m.pattern != nil {
		if at := m.pattern.FindStringIndex(text[:min(len(text), end+m.longest)]); at != nil && at[0] < end {
			return text[:at[0]], m.ids[text[at[0]:at[1]]], text[at[1]:]
		}
	}
	return text[:end], notAdded, text[end:]
}
