package lab

import (
	"cmp"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Traffic is an application's even load: GETs and SETs of keys spread over all
// slots, so that each shard's share follows the slots it owns.
type Traffic struct {
	Name         string        // the clients' name; "web" if empty
	Rate         float64       // commands a second for the average shard
	Keys         int           // for the average shard; 1,000 if zero
	ValueBytes   int           // 200 if zero
	WritePercent int           // of commands
	MissPercent  int           // of reads, which ask for a key that does not exist
	ReplicaReads bool          // reads go to each shard's first replica
	For          time.Duration // DefaultFor if zero
	// Pace, if set, multiplies Rate as time goes by. Shards call it concurrently.
	Pace func(elapsed time.Duration) float64
}

// A dataset is the keys that some Traffic uses.
type dataset struct {
	keys  []string
	slots []int
	value string
}

func (l *Lab) dataset(t Traffic) dataset {
	d := dataset{value: filler(cmp.Or(t.ValueBytes, 200))}
	for i := range cmp.Or(t.Keys, 1000) * len(l.Shards) {
		key := "user:" + strconv.Itoa(i)
		d.keys, d.slots = append(d.keys, key), append(d.slots, Slot(key))
	}
	return d
}

func filler(bytes int) string { return strings.Repeat("x", bytes) }

// Fill writes every key that the traffic uses.
func (l *Lab) Fill(t Traffic) error { return l.dataset(t).fill(l.Shards...) }

func (d dataset) fill(shards ...*Shard) error {
	return d.each(shards, func(key string) []string { return []string{"SET", key, d.value} })
}

// each sends a command for every key that one of the shards owns.
func (d dataset) each(shards []*Shard, command func(key string) []string) error {
	var all errgroup.Group // in turn, each shard would stand out for a while
	for _, s := range shards {
		var commands [][]string
		for i, key := range d.keys {
			if s.owns(d.slots[i]) {
				commands = append(commands, command(key))
			}
		}
		all.Go(func() error {
			_, err := s.Leader().DoAll(commands...)
			return err
		})
	}
	return all.Wait()
}

// Run starts the traffic, with one client for each node that it uses. Its reads
// hit only after Fill.
func (l *Lab) Run(t Traffic) *Run {
	d := l.dataset(t)
	var streams []stream
	for _, s := range l.Shards {
		load := func(reads, writes bool) Load {
			return Load{
				Name: cmp.Or(t.Name, "web"), Rate: t.Rate * float64(len(l.Shards)), For: t.For, Pace: t.Pace,
				Command: s.share(t, d, reads, writes),
			}
		}
		if t.ReplicaReads && len(s.Replicas) > 0 {
			streams = append(streams, s.stream(load(false, true)),
				stream{load(true, false), func() *Node { return s.Replicas[0] }})
		} else {
			streams = append(streams, s.stream(load(true, true)))
		}
	}
	return l.run(streams...)
}

// share draws from the whole of the traffic and passes on what is not this
// shard's, so that load moves with the slots.
func (s *Shard) share(t Traffic, d dataset, reads, writes bool) func(int) []string {
	random := rand.New(rand.NewPCG(uint64(s.Index), 0))
	return func(int) []string {
		i := random.IntN(len(d.keys))
		if !s.owns(d.slots[i]) {
			return nil
		}
		switch write := random.IntN(100) < t.WritePercent; {
		case write && writes:
			return []string{"SET", d.keys[i], d.value}
		case write || !reads:
			return nil
		case random.IntN(100) < t.MissPercent:
			return []string{"GET", "absent:{" + d.keys[i] + "}"}
		}
		return []string{"GET", d.keys[i]}
	}
}
