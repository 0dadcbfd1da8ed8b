package embedder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sort"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/embedder/internal/weights"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx"
)

var (
	exportFiles = []string{"model.onnx", "onnx/model.onnx"}
	// inputAliases are the names of the first BERT, which some exports keep.
	inputAliases = map[string]string{"input_mask": inputMask, "segment_ids": inputSegments}
)

// findExport looks in the encoder's folder, and then in the model's.
func (l *loader) findExport() (string, error) {
	for _, folder := range slices.Compact([]string{l.pipeline.folder, "."}) {
		for _, file := range exportFiles {
			name := path.Join(folder, file)
			if _, err := fs.Stat(l.root, name); !errors.Is(err, fs.ErrNotExist) {
				return name, err
			}
		}
	}
	return "", fs.ErrNotExist
}

func (l *loader) hasOnlyExport() bool {
	if _, err := l.findExport(); err != nil {
		return false
	}
	_, err := fs.Stat(l.pipeline.encoder, weights.DefaultFile)
	return errors.Is(err, fs.ErrNotExist)
}

// export is an ONNX file that is being made into a network.
type export struct {
	*loader
	*network
	name   string
	masked bool // it takes an attention mask
}

func (l *loader) loadExport(name string) (*network, error) {
	program, err := onnx.Load(l.ctx, l.rt, l.root, name)
	if err != nil {
		return nil, err
	}
	e := export{loader: l, network: l.newNetwork(), name: name}
	e.encoder = program
	if err = e.readInputs(); err == nil {
		err = e.readOutput()
	}
	if err == nil {
		err = e.limitLength()
	}
	if err == nil {
		err = e.limitRows()
	}
	if err != nil {
		e.close()
		return nil, err
	}
	return e.network, nil
}

func (e *export) readInputs() error {
	var names []string
	for _, port := range e.encoder.Inputs() {
		name := cmp.Or(inputAliases[port.Name], port.Name)
		switch dims := port.Meta.Dims; {
		case !slices.Contains([]string{inputTokens, inputMask, inputSegments, inputPositions}, name):
			return modelfile.Unsupportedf(e.name, "it takes the input %s; want only %s, %s, %s and %s",
				modelfile.Quote(port.Name), inputTokens, inputMask, inputSegments, inputPositions)
		case len(dims) == 2:
			e.fixedRows, e.fixedLength = max(e.fixedRows, dims[0]), max(e.fixedLength, dims[1])
		case !port.Meta.UnknownRank:
			return modelfile.Unsupportedf(e.name, "its input %s has %d dims; want [texts, tokens]", name, len(dims))
		}
		names = append(names, name)
	}
	switch e.masked = slices.Contains(names, inputMask); {
	case !slices.Contains(names, inputTokens):
		return modelfile.Unsupportedf(e.name, "it has no input %s", inputTokens)
	case e.fixedLength > 0 && !e.masked:
		return modelfile.Unsupportedf(e.name, "it takes exactly %d tokens, and has no input %s to hide the padding", e.fixedLength, inputMask)
	case e.fixedLength > 0 && e.fixedLength < e.fewestTokens():
		return modelfile.Unsupportedf(e.name, "it takes exactly %d tokens; want at least %d", e.fixedLength, e.fewestTokens())
	case e.fixedRows > batchTokens:
		return modelfile.Unsupportedf(e.name, "it takes exactly %d texts at a time; want at most %d, or any number", e.fixedRows, batchTokens)
	}
	return nil
}

// readOutput chooses the output. It runs the export once, since a file need not declare shapes.
func (e *export) readOutput() error {
	outputs, wanted := e.encoder.Outputs(), "logits"
	if e.task == embedding {
		wanted = "last_hidden_state"
	}
	e.output = max(slices.IndexFunc(outputs, func(p opkit.Port) bool { return p.Name == wanted }), 0)
	name := outputs[e.output].Name
	p := e.pad([]sequence{e.sample(1, 0)})
	result, err := e.compute(e.ctx, e.encoder, e.output, p, nil)
	if err != nil {
		return err
	}
	defer result.Release()
	shape := result.Shape()
	if e.task == classification {
		shape = shapeOf(result)
	}
	perText := len(shape) == 2 && shape[0] == len(p.rows)
	perToken := len(shape) == 3 && shape[0] == len(p.rows) && shape[1] == p.length
	if result.Len() == 0 || !perText && !perToken {
		return modelfile.Unsupportedf(e.name, "its output %s has the shape %v for %d texts of %d tokens; want a vector for each text or each token",
			modelfile.Quote(name), shape, len(p.rows), p.length)
	}
	e.width = shape[len(shape)-1]
	isHidden := e.config.hiddenSize() == e.width
	if e.task == embedding {
		hasHead := name == "logits" || name != wanted && (e.config.hasHead(classification) || e.config.hasHead(tagging)) && e.config.hiddenSize() > 0
		if hasHead && !isHidden {
			return modelfile.Unsupportedf(e.name, "its output %s is a head's logits; want an export of the encoder alone, with %s", modelfile.Quote(name), wanted)
		}
		return e.buildPooler(name, perToken)
	}
	isEncoder := slices.Contains([]string{"last_hidden_state", "token_embeddings", "pooler_output", sentenceEmbedding}, name)
	if isEncoder || perToken != (e.task == tagging) || name != wanted && isHidden && e.labels == nil {
		return modelfile.Unsupportedf(e.name, "it has no head to %s: its output is %s, of the shape %v", e.task.verb(), modelfile.Quote(name), shape)
	}
	return e.nameLabels(e.width)
}

func (e *export) buildPooler(output string, perToken bool) (err error) {
	b, p := e.loader.rt.NewBuilder(), e.pipeline
	var x opkit.Value
	switch hidden := e.width; {
	case perToken:
		if e.width, err = p.widthAfter(hidden); err != nil {
			return err
		}
		x = b.Input(inputEncoded, attr.Float32, meta.Unknown, meta.Unknown, hidden)
		x = p.finish(b, x, b.Input(inputBias, attr.Float32, meta.Unknown, meta.Unknown), hidden)
	case len(p.denseModules()) > 0 && output != sentenceEmbedding:
		return modelfile.Unsupportedf(e.name, "its output %s is pooled already, and may or may not have been through the Dense modules; want %s",
			modelfile.Quote(output), sentenceEmbedding)
	case len(p.steps) > 0 && p.steps[len(p.steps)-1].dense == nil: // harmless if the export has done it
		x = unitLength(b, b.Input(inputEncoded, attr.Float32, meta.Unknown, hidden), hidden)
	default:
		return nil
	}
	e.pooler, err = b.Build(e.ctx, x)
	return err
}

// limitLength finds out by trial how many positions an export has, if no file says. Too long a text
// indexes past the table of positions, or does not match a slice of it in shape.
func (e *export) limitLength() (err error) {
	if e.statedLimit() > 0 || e.fixedLength > 0 {
		return nil
	}
	tooLong := func(length int) bool {
		if err != nil {
			return true
		}
		p := e.pad([]sequence{e.sample(length-e.tokenizer.SpecialTokenCount(false), 0)})
		result, failure := e.compute(e.ctx, e.encoder, e.output, p, nil)
		result.Release()
		if kernel, ok := errors.AsType[*opkit.KernelError](failure); (!ok || kernel.Panicked) && !errors.Is(failure, opkit.ErrInvalid) {
			err = failure
		}
		return failure != nil
	}
	if fewest := e.fewestTokens(); tooLong(e.maxTokens) {
		e.maxTokens = fewest + sort.Search(e.maxTokens-fewest, func(i int) bool { return tooLong(fewest + i + 1) })
	}
	if err != nil {
		return fmt.Errorf("no file limits the length of a text, and trying up to %d tokens failed; state model_max_length in tokenizer_config.json: %w",
			usualMaxTokens, err)
	}
	return nil
}

// limitRows lets texts share a batch only if that cannot change their results. It can
// in a dynamically quantised export, whose scales come from the whole batch, and in a model
// that lets padding leak. So one text is run twice at one shape, with other company and
// other padding. An export that was traced for a single text fails here, and runs texts alone too.
func (e *export) limitRows() error {
	if e.mostRows = 1; !e.masked || e.fixedRows == 1 {
		return nil
	}
	var results [2][]float32
	for try := range results {
		text := e.sample(1, 0)
		p := e.pad([]sequence{text, e.sample(8, try+1)})
		if try > 0 {
			p.filler = e.sampleID(try)
		}
		result, err := e.compute(e.ctx, e.encoder, e.output, p, nil)
		if err != nil {
			return e.ctx.Err()
		}
		defer result.Release()
		shape := shapeOf(result)
		if shape[0] != len(p.rows) || len(shape) == 3 && shape[1] != p.length {
			return nil
		}
		all, err := opkit.Values[float32](result)
		if err != nil {
			return err
		}
		if results[try] = all[:len(all)/len(p.rows)]; len(shape) == 3 {
			results[try] = all[:len(text.ids)*shape[2]]
		}
	}
	if slices.Equal(results[0], results[1]) {
		e.mostRows = cmp.Or(e.fixedRows, batchTokens)
	}
	return nil
}

// sample makes up a text of about count tokens, between the special ones. Each seed gives other tokens.
func (e *export) sample(count, seed int) sequence {
	empty, _ := e.tokenizer.Encode(e.ctx, "") // if ctx has ended, so will the run
	count = max(min(count, cmp.Or(e.fixedLength, e.maxTokens)-len(empty.IDs)), 0)
	ids := make([]int32, count)
	for i := range ids {
		ids[i] = e.sampleID(seed*count + i)
	}
	return sequence{ids: slices.Insert(empty.IDs, len(empty.IDs)/2, ids...)}
}

// sampleID takes ids from the middle of the vocabulary, since special ones are at its ends.
func (e *export) sampleID(i int) int32 {
	size := max(min(e.tokenizer.Listed, cmp.Or(e.config.Vocabulary, e.tokenizer.Listed)), 1)
	return int32((size/2 + i) % size)
}
