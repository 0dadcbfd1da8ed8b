package inference

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/opkit/opkit/internal/format/printable"
)

const (
	// maxEntries bounds a request's members, inputs and outputs, each of which costs far more than its text.
	maxEntries = 4096
	// maxName bounds an input's name, which errors repeat.
	maxName = 4096
)

// document is a request's JSON.
type document struct {
	id              string
	parameters      parameters
	inputs, outputs []tensorJSON
}

type tensorJSON struct {
	Name       string          `json:"name"`
	Datatype   string          `json:"datatype"`
	Shape      json.RawMessage `json:"shape"`
	Data       json.RawMessage `json:"data"`
	Parameters parameters      `json:"parameters"`
}

// parameters has those of a request, an input and an output. The protocol lets a server ignore the rest.
type parameters struct {
	BinaryDataOutput   bool   `json:"binary_data_output"`
	BinaryDataSize     *int   `json:"binary_data_size"`
	BinaryData         *bool  `json:"binary_data"`
	Classification     int    `json:"classification"`
	SharedMemoryRegion string `json:"shared_memory_region"`
}

// check refuses the extensions that would change the answer.
func (p *parameters) check() error {
	switch {
	case p.Classification != 0:
		return errors.New("the classification extension is not supported")
	case p.SharedMemoryRegion != "":
		return errors.New("the shared memory extension is not supported")
	}
	return nil
}

// decode takes the members one at a time, so that it can stop in a list that is too long.
func decode(text []byte) (doc document, err error) {
	d := json.NewDecoder(bytes.NewReader(text))
	if start, _ := d.Token(); start != json.Delim('{') {
		return doc, errors.New(`the body is not a JSON object; want {"inputs": [...]}`)
	}
	for members := 0; d.More(); members++ {
		if members == maxEntries {
			return doc, fmt.Errorf("the request has more than %d members", maxEntries)
		}
		key, err := d.Token()
		switch key {
		case nil:
		case "id":
			err = d.Decode(&doc.id)
		case "parameters":
			err = d.Decode(&doc.parameters)
		case "inputs":
			doc.inputs, err = decodeTensors(d)
		case "outputs":
			doc.outputs, err = decodeTensors(d)
		default:
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			name, _ := key.(string)
			return doc, explain(name, err)
		}
	}
	if _, err := d.Token(); err != nil {
		return doc, explain("", err)
	} else if len(bytes.TrimSpace(text[d.InputOffset():])) > 0 {
		return doc, fmt.Errorf("the body goes on after its JSON, at byte %d; binary tensors need the header %s", d.InputOffset(), LengthHeader)
	}
	return doc, nil
}

func decodeTensors(d *json.Decoder) (list []tensorJSON, err error) {
	if start, err := d.Token(); err != nil || start == nil {
		return nil, err
	} else if start != json.Delim('[') {
		return nil, errors.New("it is not a list")
	}
	for d.More() {
		if len(list) == maxEntries {
			return nil, fmt.Errorf("it has more than %d entries", maxEntries)
		}
		var t tensorJSON
		if err := d.Decode(&t); err != nil {
			return nil, err
		}
		list = append(list, t)
	}
	_, err = d.Token()
	return list, err
}

// explain puts an error in a member of the request in the client's terms, and not in Go's.
func explain(member string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON ends too early")
	} else if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the JSON is malformed: %w", err)
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", strings.TrimSuffix(member+"."+wrong.Field, "."), printable.Line(wrong.Value, 50))
	}
	return fmt.Errorf("%s: %w", member, err)
}
