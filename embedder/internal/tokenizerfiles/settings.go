package tokenizerfiles

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// settings is tokenizer_config.json, with the older files that it has absorbed.
type settings struct {
	Class        string               `json:"tokenizer_class"`
	Lowercase    *bool                `json:"do_lower_case"`
	StripAccents *bool                `json:"strip_accents"`
	Ideographs   *bool                `json:"tokenize_chinese_chars"`
	PrefixSpace  *bool                `json:"add_prefix_space"`
	TrimOffsets  *bool                `json:"trim_offsets"`
	MaxLength    float64              `json:"model_max_length"` // 1e30 stands for none
	OldMaxLength float64              `json:"max_len"`
	Truncation   string               `json:"truncation_side"`
	SplitSpecial bool                 `json:"split_special_tokens"`
	Added        map[int32]addedToken `json:"added_tokens_decoder"`

	special  specialTokens
	oldAdded []addedToken // added_tokens.json
	found    bool
}

func readSettings(fsys fs.FS) (*settings, error) {
	s := new(settings)
	err := modelfile.ReadJSON(fsys, settingsFile, s)
	if s.found = err == nil; s.found {
		err = modelfile.ReadJSON(fsys, settingsFile, &s.special)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if s.special.adoptAdditional(); s.Added != nil {
		return s, nil
	}
	return s, s.readOlderFiles(fsys)
}

func unlessFalse(option *bool) bool { return option == nil || *option }

func (s *settings) readOlderFiles(fsys fs.FS) error {
	var ids map[string]int32
	if err := cmp.Or(modelfile.ReadOptionalJSON(fsys, specialFile, &s.special), modelfile.ReadOptionalJSON(fsys, addedFile, &ids)); err != nil {
		return err
	}
	special := s.special.all()
	for _, content := range slices.Sorted(maps.Keys(ids)) {
		isSpecial := slices.ContainsFunc(special, func(t addedToken) bool { return t.Content == content })
		s.oldAdded = append(s.oldAdded, addedToken{ID: ids[content], Content: content, Special: isSpecial})
	}
	s.special.adoptAdditional()
	return nil
}

func (s *settings) maxLength() int {
	if length := cmp.Or(s.MaxLength, s.OldMaxLength); length < 1<<30 {
		return int(length)
	}
	return 0
}

// listedTokens returns the added tokens that the files give ids, in their order.
func (s *settings) listedTokens(saved []addedToken) (listed []addedToken) {
	byID := map[int32]addedToken{}
	for _, token := range slices.Concat(s.oldAdded, saved) {
		byID[token.ID] = token
	}
	maps.Copy(byID, s.Added)
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if byID[id].Content != "" {
			listed = append(listed, byID[id])
		}
	}
	return listed
}
