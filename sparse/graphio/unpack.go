package graphio

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
)

const gzipMagic = "\x1f\x8b"

// otherFormats are what people are often handed in place of a text file, by how they start.
var otherFormats = []struct {
	start        *regexp.Regexp
	name, remedy string
}{
	// PAR1 is also a gene, so the bytes after it must not be text.
	{regexp.MustCompile(`^PAR[1E][^\n]*[\x00-\x08\x0e-\x1f]`), "a Parquet file", "save it as CSV, as with pandas.read_parquet(path).to_csv(out, index=False)"},
	{regexp.MustCompile(`^PK(\x03\x04|\x05\x06|\x07\x08)`), "a zip archive", "unzip it and read the file of edges, or, if it is an Excel workbook, save the sheet as CSV"},
	{regexp.MustCompile(`^BZh\d1AY&SY`), "a bzip2 file", "unpack it and read the file of edges"},
	{regexp.MustCompile(`\x00ustar[\x00 ]`), "a tar archive", "unpack it and read the file of edges"},
}

// startBytes is enough to tell each of otherFormats.
const startBytes = 512

// textOf returns what r holds, unpacked if it is gzip, unless that is in one of otherFormats.
func textOf(r io.Reader) (io.Reader, error) {
	plain, err := decompressed(r)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(plain, readBytes)
	start, err := buffered.Peek(startBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for _, f := range otherFormats {
		if f.start.Match(start) {
			return nil, fmt.Errorf("%w: it is %s, not text; %s", ErrFormat, f.name, f.remedy)
		}
	}
	return buffered, nil
}

// decompressed returns what r holds, unpacked if it is gzip.
func decompressed(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, readBytes)
	start, err := buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(start) != gzipMagic {
		return buffered, nil
	}
	unpacked, err := gzip.NewReader(buffered)
	return gzipReader{unpacked}, blameDamage(err)
}

type gzipReader struct{ *gzip.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	return n, blameDamage(err)
}

// blameDamage tells the errors of a damaged file from those of reading it.
func blameDamage(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	if corrupt || errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: its gzip data is damaged or cut short: %w", ErrFormat, err)
	}
	return err
}
