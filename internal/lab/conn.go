package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"
)

// A conn is one named connection that sends nothing of its own after HELLO.
type conn struct {
	client valkey.Client
	cancel context.CancelFunc
}

// dial's connection lasts until the context ends, which also breaks off a wait
// for a frozen server.
func (l *Lab) dial(ctx context.Context, addr, name string) (*conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{addr}, Password: l.shape.Password, ClientName: name,
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
		ReadBufferEachConn: 32 << 10, WriteBufferEachConn: 32 << 10, RingScaleEachConn: 4,
		ClientSetInfo: valkey.DisableClientSetInfo, ConnWriteTimeout: patience,
		Dialer: net.Dialer{KeepAlive: -1, Timeout: commandTimeout},
		DialCtxFn: func(_ context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
			network := "tcp"
			if filepath.IsAbs(addr) {
				network = "unix"
			}
			socket, err := d.DialContext(ctx, network, addr)
			if err == nil {
				context.AfterFunc(ctx, func() { socket.Close() })
			}
			return socket, err
		},
	})
	if err != nil {
		cancel()
		if client != nil {
			client.Close()
		}
		return nil, err
	}
	return &conn{client, cancel}, nil
}

func (c *conn) close() {
	c.cancel()
	c.client.Close()
}

// send writes the commands as one pipeline. From 2,000 commands on, the client
// would open a second connection.
func (c *conn) send(ctx context.Context, commands ...[]string) []valkey.ValkeyResult {
	built := make([]valkey.Completed, len(commands))
	for i, args := range commands {
		built[i] = c.client.B().Arbitrary(args...).Build()
	}
	return c.client.DoMulti(ctx, built...)
}

const (
	commandTimeout = 10 * time.Second
	maxPipeline    = 1000
)

// Do sends a command over the node's one kept connection, which bypasses its
// Proxy. The reply is text: nil is "", and an array or map has a line for each element.
func (n *Node) Do(args ...string) (string, error) {
	replies, err := n.DoAll(args)
	if err != nil {
		return "", err
	}
	return replies[0], nil
}

// DoAll is Do for many commands, pipelined. It returns the first error.
func (n *Node) DoAll(commands ...[]string) ([]string, error) {
	c, err := n.connect()
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", n.Addr, err)
	}
	replies := make([]string, 0, len(commands))
	for batch := range slices.Chunk(commands, maxPipeline) {
		ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
		results := c.send(ctx, batch...)
		cancel()
		for i, result := range results {
			reply, err := result.ToMessage()
			if err != nil && !valkey.IsValkeyNil(err) {
				return nil, fmt.Errorf("%s on %s: %w", batch[i][0], n.Addr, err)
			}
			replies = append(replies, text(reply))
		}
	}
	return replies, nil
}

func (n *Node) connect() (*conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var err error
	if n.admin == nil {
		addr := n.OwnAddr()
		if n.lab.shape.TLS != nil {
			addr = n.Socket()
		}
		n.admin, err = n.lab.dial(n.lab.ctx, addr, "lab")
	}
	return n.admin, err
}

func text(reply valkey.ValkeyMessage) string {
	value, _ := reply.ToAny() // only nil and errors have no value
	return flatten(value)
}

func flatten(value any) string {
	var lines []string
	switch v := value.(type) {
	case nil:
	case []any:
		for _, element := range v {
			lines = append(lines, flatten(element))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			lines = append(lines, key, flatten(v[key]))
		}
	default:
		return strings.TrimPrefix(fmt.Sprint(v), "txt:") // RESP3's mark on INFO and its kin
	}
	return strings.Join(lines, "\n")
}

// Info holds the fields of an INFO reply.
type Info map[string]string

// Info asks for one section, or for "all".
func (n *Node) Info(section string) (Info, error) {
	reply, err := n.Do("INFO", section)
	return parseInfo(reply), err
}

func parseInfo(reply string) Info {
	info := Info{}
	for line := range strings.Lines(reply) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[name] = value
		}
	}
	return info
}

// Number reads a field such as "evicted_keys", or a part of one such as
// "cmdstat_get.calls". Servers leave out what they have yet to count, so that is 0.
func (i Info) Number(name string) float64 {
	field, part, nested := strings.Cut(name, ".")
	value := i[field]
	if nested {
		_, value, _ = strings.Cut(","+value, ","+part+"=")
		value, _, _ = strings.Cut(value, ",")
	}
	number, _ := strconv.ParseFloat(value, 64)
	return number
}
