package tensorfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/opkit/opkit/internal/format/printable"
)

const (
	lengthSize  = 8 // of the header's length, which starts the file
	metadataKey = "__metadata__"
	maxRecord   = 1 << 20
)

// A record is the header's description of one tensor.
type record struct {
	name    string
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"` // start and end, counted from the end of the header
}

func safetensorsHeaderSize(prefix []byte) (int64, error) {
	size := binary.LittleEndian.Uint64(prefix)
	if size > maxSafetensorsHeader {
		return 0, invalid("the header claims %d bytes; the limit is %d", size, maxSafetensorsHeader)
	}
	return int64(size), nil
}

func scanSafetensors(file *io.SectionReader) ([]Entry, error) {
	header, err := readSafetensorsHeader(wholeOf(file))
	if err != nil {
		return nil, err
	}
	records, err := parseRecords(header)
	if err != nil {
		return nil, invalid("the safetensors header is damaged: %s", printable.Line(err.Error(), 300))
	}
	slices.SortStableFunc(records, func(a, b record) int { return slices.Compare(a.Offsets, b.Offsets) })

	start := int64(lengthSize + len(header))
	data := io.NewSectionReader(file, start, file.Size()-start)
	entries := make([]Entry, len(records))
	var end int64
	for i, r := range records {
		if entries[i], err = r.entry(data, end); err != nil {
			return nil, InTensor(r.name, err)
		}
		end = r.Offsets[1]
	}
	if end < data.Size() {
		return nil, invalid("%d bytes follow the last tensor", data.Size()-end)
	}
	return entries, checkNamesDiffer(entries)
}

func readSafetensorsHeader(file *io.SectionReader) ([]byte, error) {
	var length [lengthSize]byte
	if err := readFull(file, length[:]); err != nil {
		return nil, err
	}
	size, err := safetensorsHeaderSize(length[:])
	if err != nil {
		return nil, err
	}
	if have := file.Size() - lengthSize; size > have {
		return nil, cutShort("the header", uint64(size), have)
	}
	header := make([]byte, size)
	return header, readFull(file, header)
}

// parseRecords walks the header key by key, as a map would hide a repeated name.
func parseRecords(header []byte) (records []record, err error) {
	if !utf8.Valid(header) {
		return nil, errors.New("it is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(header))
	if _, err := decoder.Token(); err != nil { // The opening brace, which sniff has seen.
		return nil, err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		if name, _ := key.(string); name != metadataKey {
			r := record{name: name}
			if len(value) > maxRecord || json.Unmarshal(value, &r) != nil || r.DType == "" || r.Shape == nil || len(r.Offsets) != 2 {
				return nil, InTensor(name, errors.New("want a dtype, a shape and two data_offsets"))
			}
			records = append(records, r)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(header[decoder.InputOffset():])) > 0 {
		return nil, errors.New("something follows the closing brace")
	}
	return records, nil
}

// entry checks a record whose bytes should begin at start in data.
func (r record) entry(data *io.SectionReader, start int64) (Entry, error) {
	size := r.Offsets[1] - start
	if r.Offsets[0] != start || r.Offsets[1] < start {
		return Entry{}, invalid("data_offsets %v should run upward from %d, with no gap or overlap", r.Offsets, start)
	}
	if have := data.Size() - start; size > have {
		return Entry{}, cutShort("the tensor", uint64(size), have)
	}
	dtype, err := parseSafetensorsType(r.DType)
	if err != nil {
		return Entry{r.name, func() (Reader, error) { return Reader{}, err }}, nil
	}
	h := Header{dtype, r.Shape}
	if want, err := h.size(); err != nil {
		return Entry{}, err
	} else if size != want {
		return Entry{}, invalid("%v%v takes %d bytes, but data_offsets %v give it %d", dtype, r.Shape, want, r.Offsets, size)
	}
	return entryAt(r.name, encoding{Header: h}, io.NewSectionReader(data, start, size)), nil
}

// WriteSafetensors writes tensors, the widest elements first and after a padded
// header, so that each is aligned for readers that map the file.
func WriteSafetensors(w io.Writer, items []Item) error {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(b.DType.Size(), a.DType.Size()) })
	records := make(map[string]record, len(items))
	var end int64
	for _, item := range items {
		if !utf8.ValidString(item.Name) || item.Name == metadataKey {
			return unsupported("the name %s; .safetensors needs UTF-8, and reserves %s", Quote(item.Name), metadataKey)
		}
		dtype := namesOf(item.DType).safetensors
		if dtype == "" {
			return InTensor(item.Name, unsupported(".safetensors has no %v; save it as .npy or .npz", item.DType))
		}
		size, err := item.size()
		if err != nil {
			return InTensor(item.Name, err)
		}
		records[item.Name] = record{DType: dtype, Shape: append([]int{}, item.Dims...), Offsets: []int64{end, end + size}}
		end += size
	}
	header, err := json.Marshal(records)
	if err != nil {
		return err
	}
	for len(header)%lengthSize != 0 {
		header = append(header, ' ')
	}
	if len(header) > maxSafetensorsHeader {
		return unsupported("a header of %d bytes; the limit is %d", len(header), maxSafetensorsHeader)
	}
	return writeItems(w, append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), items...)
}
