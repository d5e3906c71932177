package collect

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged covers what keepalive does not: its probes are sent only while no data waits to be acknowledged.
// Some sandboxes lack the option, and replyTimeout then ends the connection.
func limitUnacknowledged(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(vanishTimeout.Milliseconds()))
	})
}
