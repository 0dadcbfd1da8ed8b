package embedder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/embedder/internal/tokenizerfiles"
	"github.com/opkit/opkit/embedder/internal/weights"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer"
)

// An Option changes how a model is loaded.
type Option func(*loader)

// WithFile names the file that has the weights, such as "onnx/model_quantized.onnx".
// The name is relative to the model's folder, and ends in .onnx or .safetensors.
// An empty name leaves the choice to the package.
func WithFile(name string) Option { return func(l *loader) { l.file = name } }

// usualMaxTokens is for an export whose files state no limit, if it has that many positions.
const usualMaxTokens = 512

// loader holds what has been read of a model so far.
type loader struct {
	ctx  context.Context
	rt   *opkit.Runtime
	root fs.FS
	file string
	task task

	pipeline  *pipeline
	config    *config
	tokenizer *tokenizerfiles.Tokenizer
	maxTokens int
	labels    []string // of a head
}

func loadEngine(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, t task, options []Option) (*engine, error) {
	if ctx == nil || rt == nil || fsys == nil {
		return nil, fmt.Errorf("%w: loading needs a context, a Runtime and a file system, and one is nil", opkit.ErrInvalid)
	}
	l := &loader{ctx: ctx, rt: rt, root: fsys, task: t}
	for _, option := range options {
		if option != nil {
			option(l)
		}
	}
	if err := l.readSettings(); err != nil {
		return nil, err
	}
	if err := l.readTokenizer(l.fileIs(".onnx")); err != nil {
		// The tokenizer's class may be at odds with a tokenizer.json that is enough for an export.
		if l.file != "" || l.readTokenizer(true) != nil || !l.hasOnlyExport() {
			return nil, err
		}
	}
	defer l.pipeline.release()
	if err := l.pipeline.loadWeights(ctx, rt, fsys); err != nil {
		return nil, err
	}
	n, err := l.loadNetwork()
	if err != nil {
		return nil, err
	}
	e := &engine{network: n, prompt: l.pipeline.prompt, vocabulary: cmp.Or(l.config.Vocabulary, l.tokenizer.Size())}
	e.maxTokens = min(l.maxTokens, cmp.Or(n.fixedLength, l.maxTokens))
	e.tokenizer = l.tokenizer.WithTruncation(tokenizer.Truncation{MaxLength: e.maxTokens, Side: l.tokenizer.Truncation().Side})
	e.queue = newQueue(e.network.run, rt.Threads(), e.network.mostRows)
	e.labels, e.problem = l.labels, l.config.Problem
	return e, nil
}

func (l *loader) readSettings() (err error) {
	if l.file != "" {
		l.file = path.Clean(l.file)
		if !fs.ValidPath(l.file) || !l.fileIs(".onnx") && !l.fileIs(".safetensors") {
			return fmt.Errorf("%w: the file is %s; want an .onnx or .safetensors file, by its path within the model's folder",
				opkit.ErrInvalid, modelfile.Quote(l.file))
		}
	}
	l.pipeline = barePipeline(l.root)
	if l.task == embedding {
		if l.pipeline, err = readPipeline(l.root); err != nil {
			return err
		}
	}
	if l.config, err = readConfig(l.pipeline.encoder); err != nil || l.task == embedding {
		return err
	}
	if !l.fileIs(".onnx") { // a named export speaks for itself
		if err := l.config.checkHead(l.task); err != nil {
			return err
		}
	}
	l.labels, err = l.config.labels()
	return err
}

func (l *loader) fileIs(extension string) bool { return strings.EqualFold(path.Ext(l.file), extension) }

// readTokenizer also finds the length limit.
func (l *loader) readTokenizer(forExport bool) error {
	c, p := l.config, l.pipeline
	t, err := tokenizerfiles.Load(p.encoder, tokenizerfiles.Options{Class: c.Tokenizer, ModelType: c.Type, Lowercase: p.Lowercase, Export: forExport})
	if errors.Is(err, fs.ErrNotExist) && c.missing != nil {
		return c.missing // it is no model's folder at all
	} else if err != nil {
		return err
	}
	l.tokenizer = t
	if !c.offsetsPositions() {
		c.tokenizerPadding = &t.PadID
	}
	l.maxTokens = cmp.Or(l.statedLimit(), usualMaxTokens)
	l.maxTokens = min(l.maxTokens, cmp.Or(c.usablePositions(), l.maxTokens))
	if fewest := l.fewestTokens(); l.maxTokens < fewest {
		return fmt.Errorf("%w: it limits a text to %d tokens; want at least %d", ErrInvalid, l.maxTokens, fewest)
	}
	return nil
}

// statedLimit is the files' limit on the length of a text, or 0 if they have none.
func (l *loader) statedLimit() int {
	return cmp.Or(l.pipeline.MaxTokens, l.tokenizer.MaxLength, l.config.usablePositions(), l.tokenizer.SavedLength)
}

// fewestTokens is the shortest limit under which the task can be done.
func (l *loader) fewestTokens() int {
	if l.task == embedding {
		return max(l.tokenizer.SpecialTokenCount(false), 1)
	}
	return l.tokenizer.SpecialTokenCount(true) + 2
}

// loadNetwork takes the named file, or else safetensors that are implemented, or else an export.
func (l *loader) loadNetwork() (*network, error) {
	switch {
	case l.fileIs(".onnx"):
		return l.loadExport(l.file)
	case l.file != "":
		return l.loadSafetensors(l.root, l.file)
	}
	n, refusal := l.loadSafetensors(l.pipeline.encoder, weights.DefaultFile)
	// A model with its own code may name the weights as it likes. An export alone needs few settings.
	invalidButHarmless := errors.Is(refusal, ErrInvalid) && (l.config.Code != nil || l.hasOnlyExport())
	if !errors.Is(refusal, ErrUnsupported) && !errors.Is(refusal, fs.ErrNotExist) && !invalidButHarmless {
		return n, refusal
	}
	name, err := l.findExport()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; and there is no ONNX export, %s, to run instead", refusal, strings.Join(exportFiles, " or "))
	} else if err != nil {
		return nil, err
	}
	if l.tokenizer.DependsOnExport { // which could not be known before, since looking for weights may download them
		if err := l.readTokenizer(true); err != nil {
			return nil, err
		}
	}
	return l.loadExport(name)
}
