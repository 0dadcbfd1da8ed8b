// Package modelfile reads the files of a model as Hugging Face's libraries save it.
package modelfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
)

// The two ways in which a model that can be read is refused.
var (
	ErrInvalid     = errors.New("invalid model")
	ErrUnsupported = errors.New("unsupported model")
)

// Invalidf says that a file is damaged or contradicts another.
func Invalidf(file, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %w", ErrInvalid, file, fmt.Errorf(format, args...))
}

// Unsupportedf says that a file asks for something that is not implemented.
func Unsupportedf(file, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %w", ErrUnsupported, file, fmt.Errorf(format, args...))
}

// ReadText returns a UTF-8 file without its byte order mark.
func ReadText(fsys fs.FS, name string) ([]byte, error) {
	data, err := fs.ReadFile(fsys, name)
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

// ReadJSON decodes a file over the defaults that into holds.
func ReadJSON(fsys fs.FS, name string, into any) error {
	data, err := ReadText(fsys, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return Invalidf(name, "%w", err)
	}
	return nil
}

// ReadOptionalJSON is ReadJSON for a file that may be missing.
func ReadOptionalJSON(fsys fs.FS, name string, into any) error {
	if err := ReadJSON(fsys, name, into); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
