package lab

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

const (
	loopback  = "127.0.0.1"
	busOffset = 10000 // from a node's port to its cluster bus; fixed on Redis 6.2
	// Ports and their buses lie below those that kernels give to outgoing connections.
	firstPort = 11000
)

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// reservePort finds a free port and bus port. The UDP port of the same number
// serves as a lock between labs: it holds while a node is down, and the kernel
// releases it if we die.
func (l *Lab) reservePort() (int, error) {
	for range 1000 {
		port := firstPort + rand.IntN(busOffset)
		lock, err := net.ListenPacket("udp4", address(port))
		if err != nil {
			continue
		}
		if bindable(port) && bindable(port+busOffset) {
			l.ports = append(l.ports, lock)
			return port, nil
		}
		lock.Close()
	}
	return 0, errors.New("found no free port on " + loopback)
}

// bindable holds off forks, since a child would keep the socket for a moment
// and with it the server off its port.
func bindable(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}
