package collect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	clientName         = "shardtop"
	defaultDialTimeout = 2 * time.Second
	// replyTimeout is long because a stalled node answers on the old connection as soon as it wakes, while a new
	// one may be refused. Stalls are reported long before it.
	replyTimeout = 30 * time.Second
)

// An endpoint is where a node is dialled.
type endpoint struct {
	addr string // host:port or a socket path
	ip   string // to try if the host in addr cannot be reached
}

// A dialer makes every connection.
type dialer struct{ Options }

// open makes the transport, without TLS.
func (d *dialer) open(ctx context.Context, to endpoint) (net.Conn, error) {
	netDialer := net.Dialer{Timeout: cmp.Or(d.Timeout, defaultDialTimeout)}
	_, port, err := net.SplitHostPort(to.addr)
	if err != nil || strings.Contains(to.addr, "/") {
		return netDialer.DialContext(ctx, "unix", to.addr)
	}
	conn, err := netDialer.DialContext(ctx, "tcp", to.addr)
	if err != nil && to.ip != "" {
		return netDialer.DialContext(ctx, "tcp", net.JoinHostPort(to.ip, port))
	}
	return conn, err
}

// secure puts TLS on a transport, if asked. The handshake happens with the first command.
func (d *dialer) secure(conn net.Conn, to endpoint) net.Conn {
	if d.TLS == nil {
		return conn
	}
	config := d.TLS.Clone()
	host, _, _ := net.SplitHostPort(to.addr)
	config.ServerName = cmp.Or(config.ServerName, host)
	return tls.Client(conn, config)
}

// A link is one authenticated connection. After an error it is closed, and never redials by itself.
type link struct {
	*guard
	client  valkey.Client
	release func()
}

// greet takes over a transport and logs in. It returns the link even with an error, for its counts and its greeting.
func (d *dialer) greet(ctx context.Context, transport net.Conn, to endpoint) (*link, error) {
	// The library ignores cancellation in its cheap, synchronous mode. Closing the socket ends any call.
	stop := context.AfterFunc(ctx, func() { _ = transport.Close() })
	l := &link{guard: &guard{Conn: d.secure(transport, to)}, release: func() { stop(); _ = transport.Close() }}
	l.renew()
	unused := make(chan net.Conn, 1)
	unused <- l.guard
	close(unused)
	var err error
	l.client, err = valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{to.addr},
		DialCtxFn: func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
			if conn, ok := <-unused; ok {
				return conn, nil
			}
			return nil, net.ErrClosed
		},
		Username: d.User, Password: d.Password, ClientName: clientName,
		// One plain connection that sends nothing but our commands: no routing, tracking, retries, pings or SETINFO.
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
		ClientSetInfo: valkey.DisableClientSetInfo, BlockingPoolSize: 1,
		Dialer: net.Dialer{Timeout: replyTimeout, KeepAlive: -1}, ConnWriteTimeout: replyTimeout,
		ReadBufferEachConn: 16 << 10, WriteBufferEachConn: 1 << 10, RingScaleEachConn: 4,
	})
	return l, err
}

func (l *link) close() {
	l.release()
	if l.client != nil {
		l.client.Close()
	}
}

// explain replaces a bare hang-up with the error that the server sent before it.
func (l *link) explain(err error) error {
	if _, fromServer := valkey.IsValkeyErr(err); fromServer || errors.Is(err, errGarbled) {
		return err
	}
	if greeting := l.greeting.Load(); greeting != nil && strings.HasPrefix(*greeting, "-") {
		line, _, _ := strings.Cut((*greeting)[1:], "\r")
		return errors.New(strings.TrimPrefix(line, "ERR "))
	}
	return err
}
