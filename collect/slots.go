package collect

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/shardtop/shardtop/model"
)

// The top slots that are reported by each measure, and the keys that are shown of the first.
const keptSlots, sampleKeys = 3, 8

type slotTotals struct{ keys, cpuMicros, outBytes float64 }

// probeSlots finds the largest slots and, where the server keeps such figures, the busiest.
func (p *poller) probeSlots(since time.Duration) ([]model.SlotLoad, error) {
	if !p.clustered {
		return nil, errors.New("the server is not in a cluster")
	}
	r := p.do(slotStats.with("ORDERBY", "key-count", "LIMIT", strconv.Itoa(keptSlots)))[0]
	if r.err != nil {
		if loads := p.sampleTag(); loads != nil {
			return loads, nil
		}
		return nil, r.err
	}
	totals, metered := parseSlotStats(r.ValkeyMessage)
	before := p.probing.slots
	if p.probing.slots = nil; metered { // the figures run from the server's start, so the busiest now takes two full reads
		totals, _ = parseSlotStats(p.do(slotStats.with("SLOTSRANGE", "0", strconv.Itoa(model.SlotCount-1)))[0].ValkeyMessage)
		p.probing.slots = totals
	}
	loads := slotShares(totals, before, metered && since > 0 && before != nil)

	var kept []model.SlotLoad
	for _, size := range []func(model.SlotLoad) float64{
		func(l model.SlotLoad) float64 { return l.Keys },
		func(l model.SlotLoad) float64 { return l.CPUShare },
		func(l model.SlotLoad) float64 { return l.OutShare },
	} {
		slices.SortFunc(loads, func(a, b model.SlotLoad) int { return cmp.Or(cmp.Compare(size(b), size(a)), a.Slot-b.Slot) })
		for rank, l := range loads[:min(len(loads), keptSlots)] {
			i := slices.IndexFunc(kept, func(k model.SlotLoad) bool { return k.Slot == l.Slot })
			if i < 0 && size(l) > 0 {
				i, kept = len(kept), append(kept, l)
			}
			if i >= 0 && rank == 0 && kept[i].SampleKeys == nil {
				kept[i].SampleKeys, _ = p.do(keysInSlot.with(strconv.Itoa(l.Slot), strconv.Itoa(sampleKeys)))[0].AsStrSlice()
			}
		}
	}
	return kept, nil
}

func parseSlotStats(m valkey.ValkeyMessage) (totals map[int]slotTotals, metered bool) {
	totals = map[int]slotTotals{}
	for _, row := range list(m) {
		if parts := list(row); len(parts) == 2 {
			stats := fields(parts[1])
			_, metered = stats["cpu-usec"]
			totals[int(integer(parts[0]))] = slotTotals{
				keys: float64(integer(stats["key-count"])), cpuMicros: float64(integer(stats["cpu-usec"])),
				outBytes: float64(integer(stats["network-bytes-out"])),
			}
		}
	}
	return totals, metered
}

func slotShares(now, before map[int]slotTotals, comparable bool) []model.SlotLoad {
	var loads []model.SlotLoad
	var cpuMicros, outBytes float64
	for slot, t := range now {
		l := model.SlotLoad{Slot: slot, Keys: t.keys, CPUShare: math.NaN(), OutShare: math.NaN()}
		if comparable {
			l.CPUShare, l.OutShare = max(0, t.cpuMicros-before[slot].cpuMicros), max(0, t.outBytes-before[slot].outBytes)
		}
		loads, cpuMicros, outBytes = append(loads, l), cpuMicros+l.CPUShare, outBytes+l.OutShare
	}
	for i := range loads {
		loads[i].CPUShare /= cpuMicros
		loads[i].OutShare /= outBytes
	}
	return loads
}

// sampleTag serves servers without slot statistics: a hash tag that piles keys on one slot shows in any page of SCAN.
func (p *poller) sampleTag() []model.SlotLoad {
	page := list(p.do(scan.with("0", "COUNT", "100"))[0].ValkeyMessage)
	if len(page) < 2 {
		return nil
	}
	var top []string
	byTag := map[string][]string{}
	for _, key := range list(page[1]) {
		if tag := model.HashTag(str(key)); tag != "" {
			if byTag[tag] = append(byTag[tag], str(key)); len(byTag[tag]) > len(top) {
				top = byTag[tag]
			}
		}
	}
	if top == nil {
		return nil
	}
	slot := p.do(keySlot.with(top[0]))[0]
	keys := p.do(countKeysInSlot.with(strconv.FormatInt(integer(slot.ValkeyMessage), 10)))[0]
	if slot.err != nil || keys.err != nil {
		return nil
	}
	return []model.SlotLoad{{
		Slot: int(integer(slot.ValkeyMessage)), Keys: float64(integer(keys.ValkeyMessage)),
		CPUShare: math.NaN(), OutShare: math.NaN(), SampleKeys: top[:min(len(top), sampleKeys)],
	}}
}
