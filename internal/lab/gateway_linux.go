package lab

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Vanish makes the Gateway's own sockets drop every packet, as a host does that has lost power: nothing is
// acknowledged, nothing is reset, and new connections time out.
func (g *Gateway) Vanish() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := dropPackets(g.listener)
	for client := range g.clients {
		err = errors.Join(err, dropPackets(client))
	}
	return err
}

func dropPackets(conn syscall.Conn) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	keepNothing := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	controlErr := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &keepNothing)
	})
	return errors.Join(controlErr, err)
}
