//go:build !linux

package collect

import "syscall"

// limitUnacknowledged leaves a vanished host to keepalive and replyTimeout.
func limitUnacknowledged(string, string, syscall.RawConn) error { return nil }
