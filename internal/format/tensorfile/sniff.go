package tensorfile

import (
	"bytes"
	"slices"
	"strings"
)

type format int

const (
	npy format = iota + 1
	npz
	safetensors
)

const (
	sniffSize = 64
	wantOther = "want a .npy, .npz or .safetensors file"
	aPickle   = "a pickle, which cannot be read without running its code; " +
		"save the arrays with numpy.save, numpy.savez or safetensors"
)

// sniff returns the format of a file that starts with prefix, or an error that
// says what else the file is.
func sniff(prefix []byte) (format, error) {
	starts := func(magics ...string) bool {
		return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(prefix, []byte(magic)) })
	}
	var what string
	switch {
	case len(prefix) == 0:
		what = "empty; " + wantOther
	case starts(npyMagic) || strings.HasPrefix(npyMagic, string(prefix)):
		return npy, nil
	case starts("PK\x03\x04", "PK\x05\x06"):
		return npz, nil
	case startsLikeSafetensors(prefix):
		return safetensors, nil
	case starts("\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"):
		what = aPickle
	case starts("\x1f\x8b", "BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd"):
		what = "compressed; decompress it first"
	case starts("\x89HDF"):
		what = "HDF5; " + wantOther
	case starts("GGUF"):
		what = "GGUF; " + wantOther
	case starts("version https://git-lfs"):
		what = "a Git LFS pointer, not the file itself; run git lfs pull"
	case starts("\xff\xfe", "\xfe\xff") || !slices.ContainsFunc(prefix, isBinary):
		what = "text; " + wantOther + " (numpy.loadtxt and numpy.save convert a table)"
	default:
		what = "in an unknown format; " + wantOther
	}
	return 0, invalid("it is %s", what)
}

// startsLikeSafetensors looks for a length and a JSON object, as the format has
// no magic number. Text never has two zero bytes in a row.
func startsLikeSafetensors(prefix []byte) bool {
	return len(prefix) > 8 && prefix[6] == 0 && prefix[7] == 0 &&
		bytes.HasPrefix(bytes.TrimSpace(prefix[8:]), []byte("{"))
}

func isBinary(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' }
