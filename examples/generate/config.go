package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
)

// config is what decoding needs of a model's settings.
type config struct {
	ends      []int32 // the tokens that end a text
	positions int     // the most tokens in one
}

// readConfig reads config.json, and generation_config.json over it. Either may be missing.
func readConfig(files fs.FS) (config, error) {
	var settings struct {
		Ends         tokenList `json:"eos_token_id"`
		Positions    int       `json:"n_positions"`
		MaxPositions int       `json:"max_position_embeddings"`
	}
	for _, name := range []string{"config.json", "generation_config.json"} {
		data, err := fs.ReadFile(files, name)
		if err == nil {
			err = json.Unmarshal(data, &settings)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return config{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	return config{settings.Ends, cmp.Or(settings.Positions, settings.MaxPositions, math.MaxInt)}, nil
}

// tokenList is written as a list, or as its only id.
type tokenList []int32

func (l *tokenList) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]int32)(l))
}
