package tokenizerfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// standardRoles are in the order in which their tokens get ids.
var standardRoles = []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}

// specialTokens are those that the settings name. Each file that is decoded into it adds its own.
type specialTokens struct {
	byRole map[string]addedToken
	roles  []string // beyond the standard ones
	extra  []addedToken
	// additional is the older name of extra, and counts only in its absence.
	additional []addedToken
}

func (s *specialTokens) UnmarshalJSON(data []byte) error {
	return eachMember(data, func(key string, value json.RawMessage) error {
		switch {
		case key == "additional_special_tokens":
			return json.Unmarshal(value, &s.additional)
		case key == "extra_special_tokens" && value[0] == '{':
			return eachMember(value, s.decodeRole)
		case key == "extra_special_tokens":
			var tokens []addedToken
			err := json.Unmarshal(value, &tokens)
			s.extra = append(s.extra, tokens...)
			return err
		case slices.Contains(standardRoles, key), strings.HasSuffix(key, "_token") && (value[0] == '"' || value[0] == '{'):
			return s.decodeRole(key, value)
		}
		return nil
	})
}

func (s *specialTokens) adoptAdditional() {
	if len(s.extra) == 0 {
		s.extra = slices.Clone(s.additional)
	}
}

func (s *specialTokens) decodeRole(role string, value json.RawMessage) error {
	var token addedToken
	err := json.Unmarshal(value, &token)
	s.set(role, token)
	return err
}

func (s *specialTokens) set(role string, token addedToken) {
	if s.byRole == nil {
		s.byRole = map[string]addedToken{}
	}
	if _, known := s.byRole[role]; !known && !slices.Contains(standardRoles, role) {
		s.roles = append(s.roles, role)
	}
	s.byRole[role] = token
}

// withDefault gives a role the content unless a file has mentioned it, and returns what it then has.
func (s *specialTokens) withDefault(role, content string) string {
	token, mentioned := s.byRole[role]
	if !mentioned {
		s.set(role, addedToken{Content: content})
	} else if token.Content != "" {
		return token.Content
	}
	return content
}

func (s *specialTokens) all() (tokens []addedToken) {
	for _, role := range slices.Concat(standardRoles, s.roles) {
		tokens = append(tokens, s.byRole[role])
	}
	return slices.DeleteFunc(append(tokens, s.extra...), func(t addedToken) bool { return t.Content == "" })
}

// eachMember visits a JSON object in the order of its text, which a map would lose.
func eachMember(object []byte, visit func(key string, value json.RawMessage) error) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if start, _ := decoder.Token(); start != json.Delim('{') {
		return errors.New("want a JSON object")
	}
	for decoder.More() {
		key, _ := decoder.Token() // Decode repeats any error
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		if err := visit(fmt.Sprint(key), value); err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
	}
	return nil
}
