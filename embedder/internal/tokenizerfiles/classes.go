package tokenizerfiles

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// A family is classes of transformers that keep only the tokens of a tokenizer.json, and make the rest from the settings.
type family struct {
	classes    []string // without "Tokenizer" or "TokenizerFast"
	modelTypes []string // that have one of them by default
	model      string
	rebuild    func(*description, *settings)
}

var families = []family{
	{
		[]string{"Bert", "ConvBert", "DistilBert", "DPRContextEncoder", "DPRQuestionEncoder", "Electra", "LayoutLM", "MobileBert", "SqueezeBert"},
		[]string{"bert", "convbert", "distilbert", "dpr", "electra", "layoutlm", "mobilebert", "squeezebert"},
		"WordPiece", rebuildBert,
	},
	{[]string{"MPNet"}, []string{"mpnet"}, "WordPiece", rebuildMPNet},
	{[]string{"Roberta", "Bart", "Longformer"}, []string{"roberta", "bart", "longformer"}, "BPE", rebuildRoberta},
	{[]string{"XLMRoberta"}, []string{"xlm-roberta", "xlm-roberta-xl"}, "Unigram", rebuildXLMRoberta},
	{[]string{"T5"}, []string{"t5", "mt5"}, "Unigram", rebuildT5},
}

// plainClasses take tokenizer.json as it is.
var plainClasses = []string{"PreTrained", "TokenizersBackend"}

// applyClass changes d as the folder's class of tokenizer would.
func applyClass(d *description, s *settings, options Options) error {
	file, class := settingsFile, s.Class
	if class == "" {
		file, class = "config.json", options.Class
	}
	name := strings.TrimSuffix(strings.TrimSuffix(class, "Fast"), "Tokenizer")
	plain := slices.Contains(plainClasses, name)
	i := slices.IndexFunc(families, func(f family) bool {
		return f.model == d.modelType && (slices.Contains(f.classes, name) || class == "" && slices.Contains(f.modelTypes, options.ModelType))
	})
	switch {
	case d.file == vocabularyFile && (plain || class == "" && i < 0):
		i = 0
	case d.file == vocabularyFile && i < 0:
		return modelfile.Unsupportedf(file, "tokenizer_class is %q, which needs a %s", class, tokenizerFile)
	case d.file == tokenizerFile && class == "" && d.modelType == "WordPiece" && (i < 0 || !s.found || !d.isBert()):
		i, d.Padding.Token = -1, cmp.Or(d.Padding.Token, "[PAD]") // nothing says that the file is not what was meant
	}
	// A vocabulary that was converted from SentencePiece is always read as by transformers, which differs in white space.
	d.overruled = i >= 0 && d.file == tokenizerFile && findStep(d.Normalizer, "normalizers", "Precompiled") == nil
	if d.overruled && options.Export {
		applyStated(d, s)
	} else if i >= 0 {
		if families[i].rebuild(d, s); s.Added != nil {
			d.Added = nil
		}
	} else if step := findStep(d.PreTokenizer, "pretokenizers", "ByteLevel"); step != nil && s.PrefixSpace != nil && !plain && step["use_regex"] != false {
		step["add_prefix_space"] = *s.PrefixSpace
	}
	return nil
}

// applyStated changes only what the settings spell out, and leaves out the defaults of the class.
func applyStated(d *description, s *settings) {
	set := func(step object, field string, option *bool) {
		if step != nil && option != nil {
			step[field] = *option
		}
	}
	switch d.modelType {
	case "WordPiece":
		d.Padding.Token = cmp.Or(d.Padding.Token, "[PAD]")
		bert, lower := findStep(d.Normalizer, "normalizers", "BertNormalizer"), findStep(d.Normalizer, "normalizers", "Lowercase")
		set(bert, "lowercase", s.Lowercase)
		set(bert, "strip_accents", s.StripAccents)
		set(bert, "handle_chinese_chars", s.Ideographs)
		if lower != nil && !unlessFalse(s.Lowercase) {
			lower["type"], lower["normalizers"] = "Sequence", []object{}
		} else if lower == nil && bert == nil && s.Lowercase != nil && *s.Lowercase {
			d.lowercase()
		}
	case "BPE":
		ends := findStep(d.PostProcessor, "processors", "RobertaProcessing")
		set(findStep(d.PreTokenizer, "pretokenizers", "ByteLevel"), "add_prefix_space", s.PrefixSpace)
		set(ends, "add_prefix_space", s.PrefixSpace)
		set(ends, "trim_offsets", s.TrimOffsets)
	case "Unigram":
		if step := findStep(d.PreTokenizer, "pretokenizers", "Metaspace"); step != nil && !unlessFalse(s.PrefixSpace) {
			step["add_prefix_space"] = false
		}
	}
}

// A frame is a post-processor that lacks the ids of the tokens before and after a text.
type frame struct {
	first, last string
	fields      object
}

func (f *frame) postProcessor(first, last int32) object {
	f.fields["cls"], f.fields["sep"] = []any{f.first, first}, []any{f.last, last}
	return f.fields
}

func robertaFrame(s *settings, first, last string, trim, prefix bool) *frame {
	for _, role := range [][2]string{
		{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"},
		{"cls_token", "<s>"}, {"sep_token", "</s>"}, {"mask_token", "<mask>"},
	} {
		s.special.withDefault(role[0], role[1])
	}
	return &frame{
		s.special.withDefault(first, "<s>"), s.special.withDefault(last, "</s>"),
		object{"type": "RobertaProcessing", "trim_offsets": trim, "add_prefix_space": prefix},
	}
}

func rebuildWordPiece(d *description, s *settings) {
	d.unknown = s.special.withDefault("unk_token", d.unknown)
	d.setModel(object{"unk_token": d.unknown, "continuing_subword_prefix": "##", "max_input_chars_per_word": 100})
	d.Normalizer = object{"type": "BertNormalizer", "handle_chinese_chars": unlessFalse(s.Ideographs), "lowercase": unlessFalse(s.Lowercase)}
	if s.StripAccents != nil {
		d.Normalizer["strip_accents"] = *s.StripAccents
	}
	d.PreTokenizer, d.Decoder = object{"type": "BertPreTokenizer"}, object{"type": "WordPiece"}
}

func rebuildBert(d *description, s *settings) {
	rebuildWordPiece(d, s)
	first, last := d.savedEnds()
	d.frame = &frame{
		s.special.withDefault("cls_token", cmp.Or(first, "[CLS]")), s.special.withDefault("sep_token", cmp.Or(last, "[SEP]")),
		object{"type": "BertProcessing"},
	}
	s.special.withDefault("pad_token", "[PAD]")
	s.special.withDefault("mask_token", "[MASK]")
}

func rebuildMPNet(d *description, s *settings) {
	rebuildWordPiece(d, s)
	d.frame = robertaFrame(s, "cls_token", "sep_token", true, false)
}

func rebuildRoberta(d *description, s *settings) {
	prefix := s.PrefixSpace != nil && *s.PrefixSpace
	d.Normalizer, d.PreTokenizer = nil, object{"type": "ByteLevel", "add_prefix_space": prefix}
	d.frame = robertaFrame(s, "cls_token", "sep_token", unlessFalse(s.TrimOffsets), prefix)
}

func rebuildSentencePiece(d *description, prefix bool) {
	metaspace := object{"type": "Metaspace", "replacement": "▁", "add_prefix_space": prefix}
	d.Normalizer, d.Decoder = findStep(d.Normalizer, "normalizers", "Precompiled"), metaspace
	d.PreTokenizer = object{"type": "Sequence", "pretokenizers": []object{{"type": "WhitespaceSplit"}, metaspace}}
}

func rebuildXLMRoberta(d *description, s *settings) {
	rebuildSentencePiece(d, unlessFalse(s.PrefixSpace))
	d.frame = robertaFrame(s, "bos_token", "eos_token", false, false)
}

func rebuildT5(d *description, s *settings) {
	rebuildSentencePiece(d, true)
	s.special.withDefault("pad_token", "<pad>")
}
