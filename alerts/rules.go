package alerts

// rules lists the rules in the order in which they run. One may ask whether an earlier one has found something.
func rules() []rule {
	return []rule{
		{kind: NodeDown, shard: nodeDown},
		{kind: NodeStalled, shard: nodeStalled},
		{kind: BusyScript, shard: busyScript},
		{kind: SlotsUnserved, shard: slotsUnserved},
		{kind: SlotsUnserved, whole: unownedSlots},
		{kind: SplitView, whole: splitView},
		{kind: HotShard, shard: hotShard, rates: true},
		{kind: LoadSurge, shard: loadSurge, rates: true},
	}
}
