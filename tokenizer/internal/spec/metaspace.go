package spec

import "cmp"

// Metaspace is the settings that the pre-tokenizer and the decoder of that name share.
type Metaspace struct {
	Replacement rune
	Scheme      string // "always", "first" or "never"
	Split       bool
}

// Metaspace reads them in the old spelling or the new.
func (c Component) Metaspace() (Metaspace, error) {
	var replacement Char
	m, prefix := Metaspace{Scheme: "always", Split: true}, true
	err := cmp.Or(c.Field("replacement", &replacement), c.Optional("prepend_scheme", &m.Scheme),
		c.Optional("add_prefix_space", &prefix), c.Optional("split", &m.Split))
	if m.Replacement = rune(replacement); !prefix {
		m.Scheme = "never"
	}
	_, unknown := Choice("prepend_scheme", m.Scheme, "always", "first", "never")
	return m, cmp.Or(err, unknown)
}
