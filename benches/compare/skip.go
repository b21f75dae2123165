package main

import (
	"os"
	"path/filepath"
	"strconv"
)

// The lists name one record in this many. It is a prime, so that they touch every partition.
const skipOneIn = 19

func skipTrials(b *bench, plain replay) ([]trial, error) {
	w := plain.workload
	trials := []trial{b.replayTrial("no list", plain)}
	for _, list := range []struct {
		variant, id string
		idOf        func(number int) []byte
	}{
		{"by key", "key", orderKey},
		{"by JSON field", "value:id", func(number int) []byte { return strconv.AppendInt(nil, int64(number), 10) }},
	} {
		var ids []byte
		for number := 0; number < w.records; number += skipOneIn {
			ids = append(append(ids, list.idOf(number)...), '\n')
		}
		file := filepath.Join(b.broker.dir, "skip-"+list.id)
		if err := os.WriteFile(file, ids, 0o644); err != nil {
			return nil, err
		}
		skipping := plain
		skipping.flags = []string{"--id", list.id, "--skip-ids", file}
		skipping.chosen = func(partition int32, offset int64) bool { return w.recordNumber(partition, offset)%skipOneIn != 0 }
		trials = append(trials, b.replayTrial(list.variant, skipping))
	}
	return trials, nil
}
