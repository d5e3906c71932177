package collect

import (
	"bytes"
	"errors"
	"fmt"
	"net"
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
// panic or allocate without bound. It also counts bytes.
type guard struct {
	net.Conn
	read, written atomic.Int64
	greeting      atomic.Pointer[string] // the first bytes, which say why a server hung up

	budget  int64   // bytes left for this pipeline
	header  []byte  // the start of the line in hand
	body    int64   // bytes left of the string in hand
	pending []int64 // elements left in each open array
}

func (g *guard) Write(p []byte) (int, error) {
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
	if fault := g.follow(p[:n]); fault != nil {
		return 0, fmt.Errorf("%w: %w", errGarbled, fault)
	}
	return n, err
}

// renew starts the budget of the next pipeline.
func (g *guard) renew() { g.budget = maxReplyBytes }

func (g *guard) spend(size int64) error {
	if g.budget -= size; g.budget < 0 {
		return fmt.Errorf("it is over %d MiB", maxReplyBytes>>20)
	}
	return nil
}

func (g *guard) follow(p []byte) error {
	const maxHeader = 24
	for len(p) > 0 {
		if g.body > 0 {
			n := min(g.body, int64(len(p)))
			g.body, p = g.body-n, p[n:]
			continue
		}
		line, rest, complete := bytes.Cut(p, []byte("\n"))
		g.header = append(g.header, line[:min(len(line), maxHeader-len(g.header))]...)
		if len(g.header) == 0 || !strings.ContainsRune("+-:_,#($=!*~%", rune(g.header[0])) {
			return errors.New("it is not the Valkey or Redis protocol")
		}
		if err := g.spend(int64(len(line))); err != nil || !complete {
			return err
		}
		if err := g.element(g.header[0], bytes.TrimSuffix(g.header[1:], []byte("\r"))); err != nil {
			return err
		}
		g.header, p = g.header[:0], rest
	}
	return nil
}

// element accounts for the element that a header line opens.
func (g *guard) element(kind byte, rest []byte) error {
	if last := len(g.pending) - 1; last >= 0 {
		g.pending[last]--
	}
	var err error
	if strings.IndexByte("$=!*~%", kind) >= 0 {
		length, parseErr := strconv.ParseInt(string(rest), 10, 64)
		switch {
		case parseErr != nil || length < -1 || length == -1 && kind != '$' && kind != '*':
			return fmt.Errorf("it announces the impossible length %q", rest)
		case length == -1:
		case kind == '$' || kind == '=' || kind == '!':
			g.body, err = length+int64(len("\r\n")), g.spend(length)
		default:
			if length = min(length, maxReplyBytes); kind == '%' {
				length *= 2
			}
			g.pending, err = append(g.pending, length), g.spend(length*elementBytes)
		}
	}
	for len(g.pending) > 0 && g.pending[len(g.pending)-1] == 0 {
		g.pending = g.pending[:len(g.pending)-1]
	}
	if len(g.pending) > maxDepth {
		return fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	return err
}
