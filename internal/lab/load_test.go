package lab_test

import (
	"strings"
	"testing"
	"time"

	"github.com/shardtop/shardtop/internal/lab"
	"github.com/shardtop/shardtop/internal/lab/labtest"
)

func TestLoadCountsWhatTheServerCounts(t *testing.T) {
	t.Parallel()
	n := labtest.Start(t, lab.Shape{Standalone: true}).Nodes()[0]
	commands := [][]string{{"SET", "k", "v"}, {"GET", "absent"}, {"INCR", "k"}, nil}
	start := time.Now()
	got := n.Run(lab.Load{Rate: 4000, Count: 900, Command: func(i int) []string { return commands[i%4] }}).Wait()
	if want := (lab.Counts{Sent: 900, Errors: 300, Misses: 300}); got != want {
		t.Errorf("counts are %+v, want %+v", got, want)
	}
	if took := time.Since(start); took < 290*time.Millisecond {
		t.Errorf("1,200 turns at 4,000 a second took only %v", took)
	}
	info := labtest.Info(t, n)
	for _, field := range []string{"cmdstat_set.calls", "keyspace_misses", "cmdstat_incr.failed_calls"} {
		if got := info.Number(field); got != 300 {
			t.Errorf("%s is %v, want 300", field, got)
		}
	}
	n.Run(lab.Load{Rate: 10, For: 50 * time.Millisecond, Command: lab.Repeat("PING")}).Wait()
}

func TestTrafficFollowsSlotsAndRoles(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, lab.Shape{Shards: 2, Replicas: 1, SlotWeights: []int{1, 3}})
	traffic := lab.Traffic{Name: "shop", Rate: 3000, WritePercent: 20, MissPercent: 10, ReplicaReads: true}
	if err := l.Fill(traffic); err != nil {
		t.Fatal(err)
	}
	run := l.Run(traffic)
	labtest.Eventually(t, "enough is sent", func() bool { return run.Counts().Sent > 6000 })
	if clients := labtest.Do(t, l.Nodes()[0], "CLIENT", "LIST"); !strings.Contains(clients, "name=shop") {
		t.Errorf("no client is named shop:\n%s", clients)
	}
	counts := run.Stop()
	var reads, writes [2]float64
	for i, s := range l.Shards {
		reads[i] = labtest.Info(t, s.Replicas[0]).Number("cmdstat_get.calls")
		writes[i] = labtest.Info(t, s.Primary).Number("cmdstat_set.calls")
	}
	if served := int(reads[0]+reads[1]+writes[0]+writes[1]) - 2000; served != counts.Sent || counts.Errors > 0 {
		t.Errorf("the servers counted %d commands after the fill, the load %+v", served, counts)
	}
	if ratio := reads[1] / reads[0]; ratio < 2 || ratio > 4.5 {
		t.Errorf("three times the slots took %.1f times the reads", ratio)
	}
}

func TestProxyIsAnnouncedAndShapesTheLink(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, lab.Shape{Shards: 2, Replicas: 1, Proxied: true})
	s := l.Shards[1]
	n := s.Primary
	if view := labtest.Do(t, l.Nodes()[0], "CLUSTER", "NODES"); !strings.Contains(view, n.ID+" "+n.Addr+"@") {
		t.Errorf("peers do not know %s:\n%s", n.Addr, view)
	}

	key := s.Key("big")
	labtest.Do(t, n, "SET", key, strings.Repeat("x", 100_000))
	n.Proxy.Throttle(8e6)
	start := time.Now()
	counts := n.Run(lab.Load{Rate: 1000, Count: 4, Command: lab.Repeat("GET", key)}).Wait()
	if took := time.Since(start); counts.Sent != 4 || took < 400*time.Millisecond {
		t.Errorf("400 kB at 1 MB/s took %v: %+v", took, counts)
	}

	n.Proxy.Delay(200 * time.Millisecond)
	start = time.Now()
	if err := ping(n.Addr, time.Minute); err != nil || time.Since(start) < 200*time.Millisecond {
		t.Errorf("a delayed PING took %v: %v", time.Since(start), err)
	}

	n.Proxy.Cut()
	if ping(n.Addr, time.Minute) == nil {
		t.Error("PING crossed a cut link")
	}
	n.Proxy.Mend()
	if err := ping(n.Addr, time.Minute); err != nil {
		t.Error(err)
	}
}
