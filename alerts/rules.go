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
		{kind: NoQuorum, shard: noQuorum},
		{kind: NoReplica, shard: noReplica},
		{kind: ReplicaLink, shard: replicaLink},
		{kind: ReplicaLag, shard: replicaLag},
		{kind: Persistence, shard: persistence},
		{kind: HotShard, shard: hotShard, rates: true},
		{kind: LoadSurge, shard: loadSurge, rates: true},
		{kind: Bandwidth, shard: bandwidth, rates: true},
		{kind: CostlyCommand, shard: costlyCommand, rates: true},
		{kind: CPUSaturated, shard: cpuSaturated, rates: true},
		{kind: KeySkew, shard: keySkew},
		{kind: MemoryPressure, shard: memoryPressure},
		{kind: OutOfMemory, shard: outOfMemory, rates: true},
		{kind: EvictionStorm, shard: evictionStorm, rates: true},
		{kind: HitRatioDrop, shard: hitRatioDrop, rates: true},
		{kind: ClientLimit, shard: clientLimit},
		{kind: ErrorBurst, shard: errorBurst, rates: true},
		{kind: BlockedClients, shard: blockedClients},
		{kind: ConnectionChurn, shard: connectionChurn, rates: true},
		{kind: Resharding, shard: resharding},
		{kind: UnevenSlots, whole: unevenSlots},
		{kind: ConfigDrift, whole: configDrift},
		{kind: LeftoverNode, whole: leftoverNode},
		{kind: PartialView, whole: partialView},
	}
}
