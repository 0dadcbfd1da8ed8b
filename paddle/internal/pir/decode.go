package pir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// The file's own structure, with its short keys.
type (
	fileJSON struct {
		Program struct{ Regions []regionJSON }
	}
	headerJSON struct {
		Base struct {
			Magic   string
			Version int
		} `json:"base_code"`
	}
	regionJSON struct{ Blocks []blockJSON }
	blockJSON  struct {
		Args []struct {
			ID   int    `json:"#"`
			Type tagged `json:"TT"`
		}
		Ops []opJSON
	}
	opJSON struct {
		Name     string      `json:"#"`
		Operands []valueJSON `json:"I"`
		Regions  []regionJSON
		// A parameter has these three in a shorter form.
		Attributes       json.RawMessage `json:"A"`
		Results          json.RawMessage `json:"O"`
		ResultAttributes json.RawMessage `json:"OA"`
	}
	valueJSON struct {
		ID   int    `json:"%"`
		Type tagged `json:"TT"`
	}
	attributeJSON struct {
		Name  string `json:"N"`
		Value tagged `json:"AT"`
	}
)

// Decode reads a program.
func Decode(src modelfile.Source) (*Program, error) {
	text, err := readText(src)
	if err != nil {
		return nil, err
	}
	var header headerJSON
	if err := json.Unmarshal(text, &header); err != nil {
		return nil, fmt.Errorf("it is not a program in JSON: %w", err)
	} else if header.Base.Magic != "pir" {
		return nil, errors.New(`it is JSON, but not a program that Paddle saved: its base_code lacks the magic "pir"`)
	} else if v := header.Base.Version; v < 1 || v > NewestVersion {
		return nil, OtherFormat(fmt.Sprintf("its format has version %d, and only 1 to %d are known; save it again with Paddle 3.0 to 3.3", v, NewestVersion))
	}
	var file fileJSON
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	d := decoder{Program: &Program{Version: header.Base.Version, Parameters: map[string]*Parameter{}}, values: map[int]*Value{}}
	blocks, err := d.blocks(file.Program.Regions, 1)
	if err != nil {
		return nil, err
	} else if len(blocks) != 1 || len(blocks[0].Arguments) > 0 {
		return nil, errors.New("its program is not one block with no arguments")
	}
	d.Main = blocks[0]
	return d.Program, nil
}

func readText(src modelfile.Source) ([]byte, error) {
	switch err := whatElse(head(src)); {
	case err != nil:
		return nil, err
	case modelfile.IsLFSPointer(src):
		return nil, modelfile.ErrLFS
	case src.Size() > maxText:
		return nil, fmt.Errorf("it passes the limit of %d MiB", maxText>>20)
	}
	text := make([]byte, src.Size())
	err := modelfile.ReadAt(src, text, 0)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}

type decoder struct {
	*Program
	values map[int]*Value // those in scope
	ops    int
}

func (d *decoder) blocks(regions []regionJSON, depth int) (blocks []*Block, _ error) {
	for _, region := range regions {
		for _, raw := range region.Blocks {
			block, err := d.block(raw, depth)
			if err != nil {
				return nil, err
			}
			blocks = append(blocks, block)
		}
	}
	return blocks, nil
}

func (d *decoder) block(raw blockJSON, depth int) (*Block, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("its blocks nest past the limit of %d deep", maxDepth)
	} else if d.ops += len(raw.Ops); d.ops > maxOps {
		return nil, fmt.Errorf("it passes the limit of %d ops", maxOps)
	}
	block := &Block{}
	for _, arg := range raw.Args {
		v, err := d.define(valueJSON(arg))
		if err != nil {
			return nil, err
		}
		block.Arguments = append(block.Arguments, v)
	}
	own := slices.Clone(block.Arguments)
	for i, rawOp := range raw.Ops {
		op, err := d.op(rawOp, depth)
		if err != nil && depth == 1 {
			return nil, fmt.Errorf("op %d, %s: %w", i, modelfile.Quote(rawOp.Name), err)
		} else if err != nil {
			return nil, err
		}
		block.Ops, own = append(block.Ops, op), append(own, op.Results...)
	}
	for _, v := range own {
		delete(d.values, v.ID)
	}
	return block, nil
}

func (d *decoder) define(raw valueJSON) (*Value, error) {
	t, err := raw.Type.asType(true)
	if err != nil {
		return nil, fmt.Errorf("the type of value %d: %w", raw.ID, err)
	} else if d.values[raw.ID] != nil {
		return nil, fmt.Errorf("value %d is defined twice", raw.ID)
	}
	v := &Value{ID: raw.ID, Type: t}
	if v.ID != 0 { // which stands for none
		d.values[v.ID] = v
	}
	return v, nil
}

var dialects = map[string]string{"0": "builtin", "1": "", "2": "cf", "3": "custom_op", "4": "pd_dist"}

func (d *decoder) op(raw opJSON, depth int) (_ *Op, err error) {
	if raw.Name == "p" {
		return d.parameter(raw)
	}
	op := &Op{Attributes: map[string]any{}}
	op.Dialect, op.Name, _ = strings.Cut(raw.Name, ".")
	if name, known := dialects[op.Dialect]; known {
		op.Dialect = name
	}
	for _, operand := range raw.Operands {
		v := d.values[operand.ID]
		if v != nil {
			v.Used = true
		} else if operand.ID != 0 {
			return nil, fmt.Errorf("it uses value %d, which nothing before it defines", operand.ID)
		}
		op.Operands = append(op.Operands, v)
	}
	var attributes []attributeJSON
	var results []valueJSON
	if err := cmp.Or(unmarshal(raw.Attributes, &attributes), unmarshal(raw.Results, &results)); err != nil {
		return nil, err
	}
	for _, a := range attributes {
		if op.Attributes[a.Name], err = a.Value.asAttribute(); err != nil {
			return nil, fmt.Errorf("attribute %s: %w", modelfile.Quote(a.Name), err)
		}
	}
	if op.Blocks, err = d.blocks(raw.Regions, depth+1); err != nil {
		return nil, err
	}
	for _, result := range results {
		v, err := d.define(result)
		if err != nil {
			return nil, err
		}
		op.Results = append(op.Results, v)
	}
	return op, nil
}

func (d *decoder) parameter(raw opJSON) (*Op, error) {
	var name string
	var result valueJSON
	var flags []int // the first says whether it is saved
	if err := cmp.Or(unpack(raw.Attributes, nil, nil, nil, &name), unmarshal(raw.Results, &result), unmarshal(raw.ResultAttributes, &flags)); err != nil {
		return nil, err
	}
	v, err := d.define(result)
	if err != nil {
		return nil, err
	}
	op := &Op{Dialect: "builtin", Name: "parameter", Results: []*Value{v}}
	if len(flags) > 0 && flags[0] == 0 || strings.Contains(name, "__non_persistable") {
		return op, nil // such as the state of a recurrent layer's dropout
	}
	if d.Parameters[name] == nil {
		d.Parameters[name] = &Parameter{Meta: v.Type.Meta}
	}
	op.Parameter = d.Parameters[name]
	return op, nil
}

// unmarshal leaves into as it is if the key was missing.
func unmarshal(data json.RawMessage, into any) error {
	if data == nil {
		return nil
	}
	return json.Unmarshal(data, into)
}

// unpack reads the first items of a list, each of its own type. A nil skips one.
func unpack(data json.RawMessage, into ...any) error {
	var items []json.RawMessage
	if err := unmarshal(data, &items); err != nil {
		return err
	} else if len(items) < len(into) {
		return fmt.Errorf("a list has %d items; want %d", len(items), len(into))
	}
	for i, target := range into {
		if target != nil {
			if err := json.Unmarshal(items[i], target); err != nil {
				return err
			}
		}
	}
	return nil
}
