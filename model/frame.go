// Package model holds what servers said (Frame), what follows from it (Moment) and the one table of metrics.
//
// It does no I/O and reads no clock, so live and replayed Frames give the same Moments. An unknown number is NaN,
// never zero. Frames and Moments share memory between rounds and are never changed once handed on.
package model

import (
	"slices"
	"time"
)

// A Frame is what the servers said in one round. Its times are whole microseconds and never step.
type Frame struct {
	Time     time.Time // when the round began
	Interval time.Duration
	Roster   *Roster   // shared between Frames until it changes
	RosterAt time.Time // when the servers were last asked for the roster
	Samples  []Sample  // each node's together, in order of arrival; a late one joins the next Frame
	Probes   []Probe
	Hunt     *Hunt // only in the rounds in which it has changed
	Marks    []Mark
}

// A Mark is a note that the user left on the timeline.
type Mark struct {
	Time time.Time
	Note string
}

// A Sample is the outcome of one poll of one node.
type Sample struct {
	Node           string // Member.ID
	Sent, Received time.Time
	Fault          Fault
	Reason         string // the fault in words

	Info    Info
	Cluster Info // CLUSTER INFO
	Config  Info // CONFIG GET, only in the rounds that fetched it

	Log     []LogEntry // new since the last Sample, oldest first
	LogLost int        // entries that wrapped out of a log before they were read
	Own     Usage
	Refused []Refusal // everything this node has refused so far
}

// A Fault is why a poll brought no INFO.
type Fault uint8

// The ways in which a poll ends.
const (
	NoFault   Fault = iota
	Silent          // asked at Sent, and no answer yet
	NoContact       // refused, reset, no route, no such name, or no address to dial
	Busy            // answers BUSY: a script or module command is running
	Loading         // answers LOADING even to INFO
	Denied          // wrong credentials, a failed certificate check, or INFO not allowed
	Full            // at maxclients
	Garbled         // answers with something other than a sound reply
	NoRoute         // our own side has failed, such as the proxy, which says nothing about the node
)

// Usage is what the monitor itself added to a node's counters since its previous INFO.
type Usage struct {
	Calls             []Tally // by commandstats name
	Errors            []Tally // by error code
	BytesIn, BytesOut int64   // as the server sees them
	Hits, Misses      int64
	Connections       int64
}

func (u Usage) plus(v Usage) Usage {
	return Usage{
		Calls: slices.Concat(u.Calls, v.Calls), Errors: slices.Concat(u.Errors, v.Errors),
		BytesIn: u.BytesIn + v.BytesIn, BytesOut: u.BytesOut + v.BytesOut,
		Hits: u.Hits + v.Hits, Misses: u.Misses + v.Misses, Connections: u.Connections + v.Connections,
	}
}

// A Tally counts one name.
type Tally struct {
	Name  string
	Count int64
}

// A Refusal is a command that a node does not know or does not allow. It is not sent again.
type Refusal struct {
	Command string
	Reason  string
}

// LogKind says which of a server's logs an entry is from.
type LogKind string

// The logs, named as COMMANDLOG names them.
const (
	SlowLog      LogKind = "slow"
	LargeRequest LogKind = "large-request"
	LargeReply   LogKind = "large-reply"
)

// A LogEntry is one logged command, already redacted.
type LogEntry struct {
	Kind       LogKind
	ID         int64
	Time       time.Time // by the server's clock, in whole seconds
	Micros     int64     // in the slow log
	Bytes      int64     // in the other two
	Command    string    // upper case, with its subcommand
	Args       []Arg
	ClientAddr string
	ClientName string
}

// An Arg is an argument of a logged command: a key or pattern, a range or count, or the size of what was dropped.
type Arg struct {
	Text string
	Key  bool
}

// Keys returns the keys and patterns that the command named.
func (e LogEntry) Keys() []string {
	var keys []string
	for _, a := range e.Args {
		if a.Key {
			keys = append(keys, a.Text)
		}
	}
	return keys
}

// Line is the command as it was logged.
func (e LogEntry) Line() Sentence {
	line := Say("{}", e.Command)
	for _, a := range e.Args {
		if a.Key {
			line = append(line, Say(" {}", Key(a.Text))...)
		} else {
			line = append(line, Say(" {}", Sentence{{Kind: ArgPart, Text: a.Text}})...)
		}
	}
	return line
}
