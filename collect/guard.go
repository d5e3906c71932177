package collect

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Limits on what one pipeline may bring. The client library allocates whatever length a reply announces.
const (
	maxReplyBytes = 64 << 20
	maxDepth      = 16
	elementBytes  = 48 // what the library allocates for each element of an array
)

var errGarbled = errors.New("unsound reply")

// A guard follows the framing of the replies on a connection, and fails the read that would make the client library
// panic or allocate without bound; a reply that was not asked for is one such. It also counts bytes.
type guard struct {
	net.Conn
	read, written atomic.Int64
	greeting      atomic.Pointer[string] // the first bytes, which say why a server hung up
	commands      framing
	replies       framing
}

// framing follows one direction of a connection.
type framing struct {
	messages atomic.Int64 // begun so far
	budget   int64        // bytes left for this pipeline
	header   []byte       // the start of the line in hand
	body     int64        // bytes left of the string in hand
	pending  []int64      // elements left in each open array
}

func (g *guard) Write(p []byte) (int, error) {
	g.commands.budget = maxReplyBytes
	if err := g.commands.follow(p); err != nil {
		return 0, err
	}
	n, err := g.Conn.Write(p)
	g.written.Add(int64(n))
	return n, err
}

func (g *guard) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	g.read.Add(int64(n))
	if n > 0 && g.greeting.Load() == nil {
		greeting := string(p[:min(n, 80)])
		g.greeting.Store(&greeting)
	}
	if fault := g.replies.follow(p[:n]); fault != nil {
		return 0, fmt.Errorf("%w: %w", errGarbled, fault)
	}
	if g.replies.messages.Load() > g.commands.messages.Load() {
		return 0, fmt.Errorf("%w: nothing was asked", errGarbled)
	}
	return n, err
}

// renew starts the budget of the next pipeline.
func (g *guard) renew() { g.replies.budget = maxReplyBytes }

func (f *framing) spend(size int64) error {
	if f.budget -= size; f.budget < 0 {
		return fmt.Errorf("it is over %d MiB", maxReplyBytes>>20)
	}
	return nil
}

func (f *framing) follow(p []byte) error {
	const maxHeader = 24
	for len(p) > 0 {
		if f.body > 0 {
			n := min(f.body, int64(len(p)))
			f.body, p = f.body-n, p[n:]
			continue
		}
		line, rest, complete := bytes.Cut(p, []byte("\n"))
		f.header = append(f.header, line[:min(len(line), maxHeader-len(f.header))]...)
		if !opensElement(f.header, complete) {
			return errors.New("it is not the Valkey or Redis protocol")
		}
		if err := f.spend(int64(len(line))); err != nil || !complete {
			return err
		}
		if err := f.element(f.header[0], f.header[1:]); err != nil {
			return err
		}
		f.header, p = f.header[:0], rest
	}
	return nil
}

// opensElement checks the start of a line. The library reads a null or a boolean by its size, not to the line's end.
func opensElement(header []byte, complete bool) bool {
	if len(header) > 0 && strings.IndexByte("+-:,($=!*~%", header[0]) >= 0 {
		return true
	}
	return slices.ContainsFunc([]string{"_\r", "#t\r", "#f\r"}, func(line string) bool {
		return line == string(header) || !complete && strings.HasPrefix(line, string(header))
	})
}

// element accounts for the element that a header line opens.
func (f *framing) element(kind byte, rest []byte) error {
	if last := len(f.pending) - 1; last >= 0 {
		f.pending[last]--
	} else {
		f.messages.Add(1)
	}
	var err error
	if strings.IndexByte("$=!*~%", kind) >= 0 {
		rest, ended := bytes.CutSuffix(rest, []byte("\r"))
		length, parseErr := strconv.ParseInt(string(rest), 10, 64)
		switch {
		case !ended || parseErr != nil || length < -1 || length == -1 && kind != '$' && kind != '*':
			return fmt.Errorf("it announces the impossible length %q", rest)
		case length == -1:
		case kind == '$' || kind == '=' || kind == '!':
			f.body, err = length+int64(len("\r\n")), f.spend(length)
		default:
			if length = min(length, maxReplyBytes); kind == '%' {
				length *= 2
			}
			f.pending, err = append(f.pending, length), f.spend(length*elementBytes)
		}
	}
	for len(f.pending) > 0 && f.pending[len(f.pending)-1] == 0 {
		f.pending = f.pending[:len(f.pending)-1]
	}
	if len(f.pending) > maxDepth {
		return fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	return err
}
