package tokenizerfiles

import (
	"encoding/json"
	"slices"
)

// An addedToken is taken whole wherever it occurs in a text.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	Normalized *bool  `json:"normalized"` // by default, unless it is special
	SingleWord bool   `json:"single_word"`
	LStrip     bool   `json:"lstrip"`
	RStrip     bool   `json:"rstrip"`
}

// UnmarshalJSON reads an object, or just the content.
func (a *addedToken) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, &a.Content)
	}
	type fields addedToken
	return json.Unmarshal(data, (*fields)(a))
}

// withSpecial returns the listed tokens, and after them the special ones that are not among those.
func withSpecial(listed, special []addedToken) []addedToken {
	tokens, seen := slices.Clone(listed), map[string]bool{}
	for _, token := range listed {
		seen[token.Content] = true
	}
	for _, token := range special {
		if !seen[token.Content] {
			token.Special, seen[token.Content] = true, true
			tokens = append(tokens, token)
		}
	}
	for i, token := range tokens {
		if token.Normalized == nil {
			tokens[i].Normalized = new(!token.Special)
		}
	}
	return tokens
}
