package main

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
)

func rateTrials(b *bench, plain replay) ([]trial, error) {
	return []trial{b.cappedTrial(plain.ofFirstPartition(0, 50), 10), b.cappedTrial(plain, 500_000)}, nil
}

func (b *bench) cappedTrial(r replay, perSecond int) trial {
	r.flags = []string{"--messages-per-second", strconv.Itoa(perSecond)}
	r.configs = map[string]string{"message.timestamp.type": "LogAppendTime"}
	r.inspect = func(measured *run) (err error) {
		measured.RateCap = perSecond
		measured.ArrivalRate, err = b.broker.arrivalRate(r.workload.partitions)
		return err
	}
	return b.replayTrial(grouped(perSecond)+"/s", r)
}

// arrivalRate is the records a second between the destination's first append and its last, by the broker's clock.
// So the time to start and to plan does not count.
func (b *broker) arrivalRate(partitions int) (float64, error) {
	var lock sync.Mutex
	total, byMillisecond := 0, map[int64]int{}
	err := b.readBatches(destination, partitions, func(batch *storedBatch, _ *unpacker) error {
		lock.Lock()
		defer lock.Unlock()
		total += int(batch.NumRecords)
		byMillisecond[batch.MaxTimestamp] += int(batch.NumRecords)
		return nil
	})
	if err != nil {
		return 0, err
	}
	times := slices.Sorted(maps.Keys(byMillisecond))
	if len(times) < 2 {
		return 0, errors.New("all records arrived in the same millisecond")
	}
	first, last := times[0], times[len(times)-1]
	return float64(total-byMillisecond[first]) * 1000 / float64(last-first), nil
}
