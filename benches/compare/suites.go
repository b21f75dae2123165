package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// A suite is one question, asked of some workloads.
type suite struct {
	name, title string
	workloads   []string  // Nil is all that it can take.
	contents    []content // What it can take. Nil is JSON.
	tools       []string
	onRequest   []string // Tools that run only when -tools names them.
	rounds      int
	// trials varies one tool's plain replay of a loaded workload.
	trials func(b *bench, plain replay) ([]trial, error)
	tables func([]series) []table
}

var (
	withSchemas = []content{avroOrders, protobufOrders}
	atADistance = []string{"plain-1", "plain-4", "plain-24", "lz4-1", "lz4-4", "lz4-24"}
)

var suites = []suite{
	{name: "copy", title: "Copying a topic", workloads: []string{"small", "large", "lz4", "zstd", "trickle", "wide", "single"},
		tools: []string{kreplay, franz, java, limit}, rounds: 5, trials: copyTrials, tables: against(franz)},
	{name: "codecs", title: "gzip, snappy and large documents", workloads: []string{"gzip", "snappy", "documents"},
		tools: []string{kreplay, franz}, onRequest: []string{java, limit}, rounds: 5, trials: copyTrials, tables: against(franz)},
	{name: "near", title: "With 1 ms of delay each way", workloads: atADistance, tools: []string{kreplay, franz},
		onRequest: []string{java, limit}, rounds: 3, trials: delayTrials(time.Millisecond), tables: against(franz)},
	{name: "far", title: "With 20 ms of delay each way", workloads: atADistance, tools: []string{kreplay, franz},
		onRequest: []string{java}, rounds: 3, trials: delayTrials(20 * time.Millisecond), tables: against(franz)},
	{name: "mirror", title: "Beside MirrorMaker 2", workloads: []string{"small", "lz4"}, tools: []string{kreplay, mirrorMaker},
		rounds: 3, trials: mirrorTrials, tables: against(mirrorMaker)},
	{name: "tls", title: "Over TLS", workloads: []string{"lz4", "wide"}, tools: []string{kreplay, franz},
		onRequest: []string{java}, rounds: 3, trials: tlsTrials, tables: against(franz)},
	{name: "scan", title: "Counting records", workloads: []string{"small", "lz4"}, tools: []string{kreplay, kcat},
		rounds: 3, trials: scanTrials, tables: against(kcat)},
	{name: "startup", title: "A 16-record replay, from start to exit", workloads: []string{"lz4"}, tools: []string{kreplay},
		rounds: 11, trials: startupTrials, tables: startupTables},
	{name: "rate", title: "Rate caps", workloads: []string{"lz4"}, tools: []string{kreplay},
		rounds: 1, trials: rateTrials, tables: rateTables},
	{name: "verify", title: "Verifying a replay", workloads: []string{"lz4"}, tools: []string{kreplay},
		rounds: 3, trials: verifyTrials, tables: variantTables},
	{name: "skip", title: "With a skip list", workloads: []string{"lz4"}, tools: []string{kreplay},
		rounds: 3, trials: skipTrials, tables: variantTables},
	{name: "tenfold", title: "Ten times the records", workloads: []string{"lz4"}, tools: []string{kreplay},
		onRequest: []string{franz, java}, rounds: 1, trials: tenfoldTrials, tables: variantTables},
	{name: "partitions", title: "5,000 partitions", workloads: []string{"wide"}, tools: []string{kreplay},
		onRequest: []string{franz, java}, rounds: 1, trials: partitionTrials, tables: variantTables},
	{name: "decode", title: "Counting records by a field of their schema", contents: withSchemas, tools: []string{kreplay, java},
		rounds: 3, trials: decodeTrials, tables: against(java)},
	{name: "short-list", title: "Skipping one record in 19, by a field of its schema", contents: withSchemas, tools: []string{kreplay},
		rounds: 3, trials: fieldTrials(onShortList), tables: variantTables},
	{name: "long-list", title: "Skipping 18 records in 19, by a field of their schema", contents: withSchemas, tools: []string{kreplay},
		rounds: 3, trials: fieldTrials(onLongList), tables: variantTables},
	{name: "redrive", title: "Redriving dead letters", contents: []content{deadLetters}, tools: []string{kreplay},
		rounds: 5, trials: redriveTrials, tables: variantTables},
	{name: "mend", title: "Setting one JSON field", workloads: []string{"small", "lz4"}, tools: []string{kreplay, franz},
		rounds: 5, trials: mendTrials, tables: against(franz)},
}

func (s suite) takes(w workload) bool {
	return slices.Contains(s.contents, w.content) || s.contents == nil && w.content == jsonOrders
}

func (s suite) uses(kind string, opts options) bool {
	if opts.tools == nil {
		return slices.Contains(s.tools, kind)
	}
	return slices.Contains(opts.tools, kind) && slices.Contains(slices.Concat(s.tools, s.onRequest), kind)
}

func copyTrials(b *bench, plain replay) ([]trial, error) {
	return []trial{b.replayTrial("", plain)}, nil
}

func delayTrials(oneWay time.Duration) func(*bench, replay) ([]trial, error) {
	return func(b *bench, r replay) ([]trial, error) {
		b.broker.proxy.oneWay.Store(int64(oneWay))
		r.at = b.broker.delayed
		if r.tool.kind == franz {
			r.tool.argv = append(slices.Clone(r.tool.argv), "-delay", oneWay.String())
		}
		return copyTrials(b, r)
	}
}

func tlsTrials(b *bench, r replay) ([]trial, error) {
	r.at = b.broker.tls
	return copyTrials(b, r)
}

func scanTrials(b *bench, plain replay) ([]trial, error) {
	t, w := plain.tool, plain.workload
	argv := t.kcatCommand(plain.at, w)
	if t.kind == kreplay {
		// With --expect, any other count is a failure.
		argv = t.kreplayCommand("scan", plain.at, w, slices.Concat(wholeTopic, []string{"--preview", "0", "--expect", strconv.Itoa(w.records)})...)
	}
	return []trial{{tool: t.name, run: func() (run, error) {
		measured, printed, err := b.broker.measure(argv)
		if err == nil && t.kind == kcat && printed != int64(w.records) {
			err = fmt.Errorf("read %d records, not %d", printed, w.records)
		}
		measured.Records = w.records
		return measured, err
	}}}, nil
}

func startupTrials(b *bench, plain replay) ([]trial, error) {
	return copyTrials(b, plain.ofFirstPartition(10, 25))
}

func (r replay) ofFirstPartition(first, last int64) replay {
	r.slice = []string{"--partition", "0", "--start", fmt.Sprint(first), "--end", fmt.Sprint(last)}
	r.chosen = func(partition int32, offset int64) bool { return partition == 0 && first <= offset && offset <= last }
	return r
}

func verifyTrials(b *bench, plain replay) ([]trial, error) {
	verified := plain
	verified.inspect = func(measured *run) error {
		verifying, _, err := b.broker.measure(plain.command("verify"))
		verifying.Records = measured.Records
		*measured = verifying
		return err
	}
	return []trial{b.replayTrial("replay", plain), b.replayTrial("verify", verified)}, nil
}

func tenfoldTrials(b *bench, plain replay) ([]trial, error) {
	return b.grownTrials(plain, plain.workload.scaled(10), func(w workload) string { return grouped(w.records) + " records" })
}

func partitionTrials(b *bench, plain replay) ([]trial, error) {
	wider := plain.workload
	wider.partitions = 5000
	return b.grownTrials(plain, wider.scaled(1), func(w workload) string { return grouped(w.partitions) + " partitions" })
}

func (b *bench) grownTrials(plain replay, larger workload, describe func(workload) string) ([]trial, error) {
	grown := plain
	grown.workload = larger
	enlarged := b.replayTrial(describe(larger), grown)
	enlarged.long = true
	return []trial{b.replayTrial(describe(plain.workload), plain), enlarged}, b.loadTemporary(larger)
}
