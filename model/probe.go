package model

import "time"

// A Topic is something that is fetched on demand, for an alert or a screen, because it costs more than a poll.
type Topic string

// The topics.
const (
	TopicLargeLogs Topic = "large-logs" // COMMANDLOG; its entries arrive in Sample.Log
	TopicClients   Topic = "clients"    // CLIENT LIST
	TopicSlots     Topic = "slots"      // CLUSTER SLOT-STATS, and a few keys of the top slot
	TopicHotKeys   Topic = "hot-keys"   // a HOTKEYS run that somebody else started
	TopicLatency   Topic = "latency"    // LATENCY HISTOGRAM
)

// A Request asks one node about one topic. It may be repeated every round: the collector sets the pace.
type Request struct {
	Node  string // Member.ID
	Topic Topic
}

// A Probe is the answer to a Request. Only the field of its topic is set.
type Probe struct {
	Request
	Time        time.Time
	Unavailable string // why there is no answer

	Clients []ClientGroup
	Slots   []SlotLoad
	HotKeys []HotKey
	Burst   *Burst // with HotKeys, for TopicTraffic
	Latency []Latency
}

// A ClientGroup is the connections with one name from one host. Its rates are per second since the previous probe,
// and unknown on the first and on servers that keep no totals per client.
type ClientGroup struct {
	Name, Host               string
	Connections              int
	Blocked                  int
	Active                   int     // sent a command in the last second
	Young                    int     // connected in the last second
	LastCommands             []Tally // of the connections that are active or blocked, most frequent first
	BufferBytes              float64
	Calls, InBytes, OutBytes float64
}

// Label names the group by its name or, without one, by its host.
func (g ClientGroup) Label() Sentence {
	if g.Name != "" {
		return Client(g.Name)
	}
	return Addr(g.Host)
}

// A SlotLoad describes one of a node's largest or busiest slots. The shares are of the node's slots together since
// the previous probe, and unknown unless the server has cluster-slot-stats-enabled.
type SlotLoad struct {
	Slot               int
	Keys               float64
	CPUShare, OutShare float64
	SampleKeys         []string
}

// A HotKey is a key that takes much of a node's work. The shares run from 0 to 1.
type HotKey struct {
	Key                  string
	WorkShare, ByteShare float64
	Source               string

	// Only a burst tells these.
	DB                     int
	Command                string  // the most frequent
	Calls                  float64 // a second
	Bytes                  float64 // its size in memory
	ClientName, ClientHost string  // that sent the most
}

// Latency is a command's execution time since the previous probe. Each figure is the upper bound of a bucket that
// spans a factor of two.
type Latency struct {
	Command                         string // commandstats name
	Calls                           int64
	P50Micros, P99Micros, MaxMicros int64
}
