package graphio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	readBytes    = 16 << 10
	maxLineBytes = 1 << 20 // bounds the memory spent on a file that is not made of lines
)

// lineReader splits text into lines, without allocating for each.
type lineReader struct {
	scanner *bufio.Scanner
	raw     []byte // the current line with its ending; valid until the next is read
	ahead   []byte // the whole lines after it that have been read
	number  int    // of the current line, from 1
	peeked  bool   // next has yet to yield the current line
}

func newLineReader(r io.Reader) *lineReader {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, readBytes), maxLineBytes)
	scanner.Split(splitBlock)
	return &lineReader{scanner: scanner}
}

// splitBlock yields all the whole lines in data. A CR at its end may be half of a CRLF.
func splitBlock(data []byte, atEOF bool) (int, []byte, error) {
	end := len(data)
	if !atEOF {
		end = bytes.LastIndexAny(bytes.TrimSuffix(data, []byte("\r")), "\r\n") + 1
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// lineLength measures the first line of text with its ending, which is LF, CRLF or CR.
func lineLength(text []byte) int {
	for i, c := range text {
		if c <= '\r' && (c == '\n' || c == '\r' && !bytes.HasPrefix(text[i+1:], []byte("\n"))) {
			return i + 1
		}
	}
	return len(text)
}

// advance moves to the next line. It returns false at the end of the text, or if reading fails.
func (r *lineReader) advance() bool {
	if len(r.ahead) == 0 {
		// After a failed read the scanner still yields the piece of a line that it holds, which must not be parsed.
		if !r.scanner.Scan() || r.scanner.Err() != nil {
			return false
		}
		r.ahead = r.scanner.Bytes()
	}
	r.take(lineLength(r.ahead))
	return true
}

// take makes the first n bytes ahead the current line.
func (r *lineReader) take(n int) {
	r.raw, r.ahead = r.ahead[:n], r.ahead[n:]
	r.number++
}

// next is advance, but skips blank lines.
func (r *lineReader) next() bool {
	if r.peeked {
		r.peeked = false
		return true
	}
	for r.advance() {
		if len(r.text()) > 0 {
			return true
		}
	}
	return false
}

// peek returns the text that next will move to, or nil.
func (r *lineReader) peek() []byte {
	if r.peeked = r.next(); !r.peeked {
		return nil
	}
	return r.text()
}

// text returns the current line without the blanks around it.
func (r *lineReader) text() []byte { return bytes.TrimSpace(r.raw) }

// err returns what stopped the reader, or nil if that was the end of the text.
func (r *lineReader) err() error {
	err := r.scanner.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		return invalid(r.number+1, fmt.Errorf("longer than the limit of %d bytes", maxLineBytes))
	}
	return err
}

// endedBefore is the error for a reader that stopped while something was still to come.
func (r *lineReader) endedBefore(missing string) error {
	if err := r.err(); err != nil {
		return err
	}
	return invalid(r.number+1, errors.New("the file ends before "+missing))
}

// invalid blames a line for cause, unless that blames a line already.
func invalid(line int, cause error) error {
	if errors.Is(cause, ErrFormat) {
		return cause
	}
	return fmt.Errorf("%w: line %d: %w", ErrFormat, line, cause)
}
