package lab

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"time"
)

// A Gateway stands for what may lie between a client and the nodes: a load balancer, a port-forward or a SOCKS5 proxy.
// It listens on loopback, and leads only to the lab's own nodes.
type Gateway struct {
	Addr string

	listener *net.TCPListener
	mu       sync.Mutex
	target   *Node
	clients  map[*net.TCPConn]bool
}

// Forward starts a Gateway to one node. It listens on host:port, in which the port may be 0.
func (l *Lab) Forward(listen string, to *Node) (*Gateway, error) {
	return l.startGateway(listen, to, func(g *Gateway, _ net.Conn) *Node {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.target
	})
}

// SOCKS starts a proxy that wants a password, of any user, unless that is empty. It takes any host to be the lab's, and
// finds the node by its port.
func (l *Lab) SOCKS(password string) (*Gateway, error) {
	return l.startGateway(address(0), nil, func(_ *Gateway, client net.Conn) *Node {
		const succeeded, refused = 0, 5
		port, code := socksRequest(client, password), byte(refused)
		var target *Node
		for _, n := range l.Nodes() {
			if n.Port == port {
				target, code = n, succeeded
			}
		}
		_, _ = client.Write([]byte{5, code, 0, 1, 0, 0, 0, 0, 0, 0}) // a client that has left is noticed next
		return target
	})
}

// socksRequest returns the port that a client asks for, or 0.
func socksRequest(client net.Conn, password string) int {
	read := func(n byte) []byte {
		b := make([]byte, n)
		_, _ = io.ReadFull(client, b) // zeros lead to no node
		return b
	}
	read(read(2)[1])
	if password == "" {
		_, _ = client.Write([]byte{5, 0})
	} else {
		_, _ = client.Write([]byte{5, 2})
		read(read(2)[1]) // the user
		if string(read(read(1)[0])) != password {
			_, _ = client.Write([]byte{1, 1})
			return 0
		}
		_, _ = client.Write([]byte{1, 0})
	}
	switch read(4)[3] {
	case 1:
		read(net.IPv4len)
	case 4:
		read(net.IPv6len)
	default:
		read(read(1)[0])
	}
	port := read(2)
	return int(port[0])<<8 | int(port[1])
}

func (l *Lab) startGateway(listen string, to *Node, pick func(*Gateway, net.Conn) *Node) (*Gateway, error) {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil || !addr.IP.IsLoopback() {
		return nil, errors.New("a gateway listens on loopback, not on " + strconv.Quote(listen))
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false) // such sockets take no filter, which Vanish needs
	socket, err := config.Listen(l.ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	listener := socket.(*net.TCPListener)
	g := &Gateway{Addr: listener.Addr().String(), listener: listener, target: to, clients: map[*net.TCPConn]bool{}}
	context.AfterFunc(l.ctx, g.Close)
	l.workers.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			g.mu.Lock()
			g.clients[client] = true
			g.mu.Unlock()
			l.workers.Go(func() { g.serve(l.ctx, client, pick) })
		}
	})
	return g, nil
}

func (g *Gateway) serve(ctx context.Context, client *net.TCPConn, pick func(*Gateway, net.Conn) *Node) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		client.Close()
		delete(g.clients, client)
	})
	target := pick(g, client)
	if target == nil {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target.OwnAddr())
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { server.Close() })
	atOnce := func(int) time.Time { return time.Time{} }
	var both sync.WaitGroup
	both.Go(func() { relay(ctx, hangUp, server, client, atOnce) })
	both.Go(func() { relay(ctx, hangUp, client, server, atOnce) })
	both.Wait()
}

// Point ends every connection, and leads new ones to another node.
func (g *Gateway) Point(to *Node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.target = to
	for client := range g.clients {
		client.Close()
	}
}

// Close ends every connection, and refuses new ones.
func (g *Gateway) Close() {
	g.listener.Close()
	g.Point(nil)
}
