package tensorfile

import (
	"archive/zip"
	"compress/flate"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"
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
		if err := item.Lend(func(data []byte) error { return writeMember(archive, item.Name+".npy", headers[i], data) }); err != nil {
			return InTensor(item.Name, err)
		}
	}
	return archive.Close()
}

func writeMember(archive *zip.Writer, name string, header, data []byte) error {
	sum := crc32.Update(crc32.ChecksumIEEE(header), crc32.IEEETable, data)
	member, err := createMember(archive, name, uint64(len(header)+len(data)), sum)
	if err == nil {
		_, err = member.Write(header)
	}
	if err == nil {
		_, err = member.Write(data)
	}
	return err
}

// createMember puts the size and checksum before the data. Package zip would put
// them after it, where a reader of a stream cannot find them.
func createMember(archive *zip.Writer, name string, size uint64, sum uint32) (io.Writer, error) {
	const (
		utf8Name           = 0x800
		earliestDate       = 1<<5 | 1 // 1 January 1980
		version, version64 = 20, 45
		zip64Sizes         = "\x01\x00\x10\x00" // the field's tag and length
	)
	h := &zip.FileHeader{
		Name: name, Flags: utf8Name, CreatorVersion: version, ReaderVersion: version,
		CRC32: sum, CompressedSize64: size, UncompressedSize64: size,
		ModifiedDate: earliestDate, //nolint:staticcheck // CreateRaw ignores Modified.
	}
	if size >= math.MaxUint32 {
		h.CreatorVersion, h.ReaderVersion = version64, version64
		h.Extra = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64([]byte(zip64Sizes), size), size)
	}
	member, err := archive.CreateRaw(h)
	h.Extra = nil // The directory at the end gets such a field from package zip.
	return member, err
}
