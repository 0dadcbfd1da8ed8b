package tensorfile

import (
	"bufio"
	"errors"
	"io"
)

// ScanStream is Scan for input that can be read only in order, such as a pipe.
// A .npy stream goes straight to its destination, so it can be read only once.
// The other formats are buffered.
func ScanStream(r io.Reader) ([]Entry, error) { return scanStream(r, maxBuffered) }

func scanStream(r io.Reader, limit int64) ([]Entry, error) {
	stream := bufio.NewReader(r)
	prefix, err := stream.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch format, err := sniff(prefix); {
	case err != nil:
		return nil, err
	case format == npy:
		return scanNPYStream(stream)
	case format == safetensors:
		if _, err := safetensorsHeaderSize(prefix); err != nil {
			return nil, err
		}
	}
	var buffer pages
	size, err := io.Copy(&buffer, io.LimitReader(stream, limit+1))
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, unsupported("a .npz or .safetensors stream of more than %d MiB; read it from a file", limit>>20)
	}
	return Scan(buffer, size)
}

// pages is a buffer that grows without copying, and so without doubling.
type pages [][]byte

const pageSize = 64 << 10

func (p *pages) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if len(*p) == 0 || len((*p)[len(*p)-1]) == pageSize {
			*p = append(*p, make([]byte, 0, pageSize))
		}
		last := &(*p)[len(*p)-1]
		n := min(len(rest), pageSize-len(*last))
		*last, rest = append(*last, rest[:n]...), rest[n:]
	}
	return len(data), nil
}

// ReadAt reads a range that Scan has checked against the size.
func (p pages) ReadAt(dst []byte, offset int64) (n int, _ error) {
	for n < len(dst) {
		at := offset + int64(n)
		n += copy(dst[n:], p[at/pageSize][at%pageSize:])
	}
	return n, nil
}
