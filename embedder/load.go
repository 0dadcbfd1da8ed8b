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

// usualMaxTokens is for an export whose files state no limit.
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
	e, err := l.readTokenizer()
	if err != nil {
		return nil, err
	}
	defer l.pipeline.release()
	if err := l.pipeline.loadWeights(ctx, rt, fsys); err != nil {
		return nil, err
	}
	if e.network, err = l.loadNetwork(); err != nil {
		return nil, err
	}
	e.maxTokens = min(e.maxTokens, cmp.Or(e.network.fixedLength, e.maxTokens))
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

// readTokenizer returns an engine that has only its limits and its prompt.
func (l *loader) readTokenizer() (*engine, error) {
	c, p := l.config, l.pipeline
	t, err := tokenizerfiles.Load(p.encoder, tokenizerfiles.Options{Class: c.Tokenizer, ModelType: c.Type, Lowercase: p.Lowercase})
	if errors.Is(err, fs.ErrNotExist) && c.missing != nil {
		return nil, c.missing // it is no model's folder at all
	} else if err != nil {
		return nil, err
	}
	l.tokenizer = t
	if c.Padding == nil && !c.offsetsPositions() {
		c.Padding = &t.PadID
	}
	e := &engine{prompt: p.prompt, vocabulary: cmp.Or(c.Vocabulary, t.Size())}
	e.maxTokens = cmp.Or(p.MaxTokens, t.MaxLength, c.usablePositions(), t.SavedLength, usualMaxTokens)
	e.maxTokens = min(e.maxTokens, cmp.Or(c.usablePositions(), e.maxTokens))
	if fewest := l.fewestTokens(); e.maxTokens < fewest {
		return nil, fmt.Errorf("%w: it limits a text to %d tokens; want at least %d", ErrInvalid, e.maxTokens, fewest)
	}
	return e, nil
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
	return l.loadExport(name)
}
