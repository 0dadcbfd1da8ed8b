package tensorfile

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode/utf8"
)

// maxInflation is the most that deflate can expand its input.
const maxInflation = 1032

func scanNPZ(file *io.SectionReader) ([]Entry, error) {
	archive, err := zip.NewReader(file, file.Size())
	if _, isIO := errors.AsType[*fs.PathError](err); isIO {
		return nil, err
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // Names never become paths here.
		return nil, invalid("the zip archive is cut short or damaged; %s", fetchAgain)
	}
	var entries []Entry
	left := uint64(file.Size())
	for _, member := range archive.File {
		if path.Base(member.Name) == "data.pkl" {
			return nil, invalid("it is a PyTorch checkpoint, %s", aPickle)
		}
		// Members that shared their bytes could inflate without end.
		if member.CompressedSize64 > left {
			return nil, invalid("the members of the zip archive claim more bytes than it has; %s", fetchAgain)
		}
		left -= member.CompressedSize64
		extension := path.Ext(member.Name)
		if strings.EqualFold(extension, ".npy") && !strings.HasPrefix(member.Name, "__MACOSX/") {
			open := func() (Reader, error) { return openMember(member) }
			entries = append(entries, Entry{strings.TrimSuffix(member.Name, extension), open})
		}
	}
	if len(entries) == 0 && len(archive.File) > 0 {
		return nil, invalid("it is a zip archive with no .npy file in it (the first is %s); %s",
			Quote(archive.File[0].Name), wantOther)
	}
	return entries, checkNamesDiffer(entries)
}

func openMember(member *zip.File) (Reader, error) {
	const encrypted = 1
	limit := member.CompressedSize64
	switch {
	case member.Flags&encrypted != 0:
		return Reader{}, unsupported("an encrypted zip archive")
	case member.Method == zip.Deflate:
		limit *= maxInflation
	case member.Method != zip.Store:
		return Reader{}, unsupported("zip method %d; save it with numpy.savez or numpy.savez_compressed", member.Method)
	}
	if member.UncompressedSize64 > limit {
		return Reader{}, invalid("it claims %d bytes, more than its %d in the archive can hold",
			member.UncompressedSize64, member.CompressedSize64)
	}
	r, err := member.Open() // Closing it would only recycle the decompressor.
	if err != nil {
		return Reader{}, zipError(err)
	}
	h, err := readNPYHeader(r)
	if err == nil {
		err = h.checkSize(int64(member.UncompressedSize64))
	}
	read := func(dst []byte) error {
		defer r.Close()
		return zipError(h.readToEnd(r, dst)) // The checksum is compared at the end.
	}
	return Reader{h.Header, read}, zipError(err)
}

func zipError(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	for _, damage := range []error{zip.ErrFormat, zip.ErrChecksum, io.EOF, io.ErrUnexpectedEOF} {
		if corrupt || errors.Is(err, damage) {
			return invalid("the zip archive is damaged (%v); %s", err, fetchAgain)
		}
	}
	return err
}

// WriteNPZ writes tensors as numpy.savez does, uncompressed. The same tensors
// always give the same bytes.
func WriteNPZ(w io.Writer, items []Item) error {
	const maxName = 1<<16 - 1 - len(".npy")
	headers := make([][]byte, len(items))
	for i, item := range items {
		var err error
		if headers[i], err = encodeNPYHeader(item.Header); err != nil {
			return InTensor(item.Name, err)
		}
		if !utf8.ValidString(item.Name) || strings.Contains(item.Name, "\x00") || len(item.Name) > maxName {
			return unsupported("the name %s; .npz needs UTF-8 with no NUL, of up to %d bytes", Quote(item.Name), maxName)
		}
	}
	archive := zip.NewWriter(w)
	for i, item := range items {
		member, err := archive.CreateHeader(&zip.FileHeader{
			Name:     item.Name + ".npy",
			Modified: time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC),
		})
		if err != nil {
			return err
		}
		if err := writeItems(member, headers[i], item); err != nil {
			return err
		}
	}
	return archive.Close()
}
