// Package labtest gives tests real servers in one line. A missing server fails
// the test; it never skips it.
package labtest

import (
	"errors"
	"testing"

	"github.com/shardtop/shardtop/internal/lab"
)

// Start returns a settled lab that closes when the test ends.
func Start(t testing.TB, shape lab.Shape) *lab.Lab {
	t.Helper()
	l, err := lab.Start(t.Context(), shape)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

// Do sends a command that must succeed.
func Do(t testing.TB, n *lab.Node, args ...string) string {
	t.Helper()
	reply, err := n.Do(args...)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// Info returns all of a node's INFO fields.
func Info(t testing.TB, n *lab.Node) lab.Info {
	t.Helper()
	info, err := n.Info("all")
	if err != nil {
		t.Fatal(err)
	}
	return info
}

// Eventually waits for a condition, for long enough to suit a busy machine.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	err := lab.Await(t.Context(), func() error {
		if holds() {
			return nil
		}
		return errors.New("still waiting until " + what)
	})
	if err != nil {
		t.Fatal(err)
	}
}
