package main

import (
	"fmt"
	"slices"
	"strings"
)

func markdown(found *results) string {
	var text strings.Builder
	fmt.Fprintf(&text, "`%s` on %s: %d cores of %s, Kafka %s, scale %g.\nFigures are medians, with the lowest and highest run in brackets.\n",
		found.Command, found.Started.Format("2006-01-02"), found.Cores, found.CPU, found.Kafka, found.Scale)
	for _, s := range suites {
		if all := found.ofSuite(s.name); len(all) > 0 {
			fmt.Fprintf(&text, "\n### %s\n\nRounds: %d.\n", s.title, len(all[0].Runs))
			for _, t := range s.tables(all) {
				text.WriteString("\n" + t.markdown())
			}
		}
	}
	for _, failure := range found.Failures {
		fmt.Fprintf(&text, "\n### Failed\n\n```\n%s\n```\n", strings.TrimSpace(failure))
	}
	return text.String()
}

// against reports every figure, then each other tool's ratios to a peer.
func against(peer string) func([]series) []table {
	return func(all []series) []table {
		figures := table{{"Workload", "Tool", "M records/s", "CPU µs/record", "Peak MB", "Broker's CPU µs/record", "Output MB", "Batches"}}
		for _, s := range all {
			figures = append(figures, []string{code(s.Workload), s.Tool, spread(&s, millionsPerSecond), spread(&s, cpuMicros),
				spread(&s, peakMB), number(s.median(brokerCPUMicros)), number(s.median(outputMB)), count(s.median(outputBatches))})
		}
		tables := []table{figures}
		tools := distinct(all, toolOf)
		base := peer
		if !slices.Contains(tools, peer) {
			// As when builds of kreplay are compared with each other.
			base = tools[0]
		}
		for _, tool := range tools {
			if tool != base && tool != limit {
				tables = append(tables, ratioTable(all, tool, base))
			}
		}
		return tables
	}
}

func ratioTable(all []series, tool, base string) table {
	columns := []struct {
		title, base string
		of          metric
		format      func(float64) string
	}{
		{"Records/s", base, millionsPerSecond, times},
		{"CPU/record", base, cpuMicros, fraction},
		{"Peak memory", base, peakMB, fraction},
		{"Output size", base, outputMB, percent},
		{"Share of the broker's limit", limit, millionsPerSecond, percent},
	}
	names := distinct(all, workloadOf)
	rows := table{{tool + " against " + base}}
	for _, name := range names {
		rows = append(rows, []string{code(name)})
	}
	rows = append(rows, []string{"Geometric mean"})
	for _, column := range columns {
		var ratios []float64
		for _, name := range names {
			ratios = append(ratios, ratio(find(all, name, tool), find(all, name, column.base), column.of))
		}
		rows[0] = append(rows[0], column.title)
		for i, value := range append(ratios, geometricMean(ratios)) {
			rows[i+1] = append(rows[i+1], column.format(value))
		}
	}
	return rows
}

// variantTables compares each variant with the same tool's first.
func variantTables(all []series) []table {
	rows := table{{"Workload", "Tool", "Run", "Seconds", "CPU seconds", "Peak MB", "Time ratio", "CPU ratio", "Memory ratio"}}
	for _, s := range all {
		first := find(all, s.Workload, s.Tool)
		rows = append(rows, []string{code(s.Workload), s.Tool, s.Variant, spread(&s, seconds), spread(&s, cpuSeconds), spread(&s, peakMB),
			times(ratio(&s, first, seconds)), times(ratio(&s, first, cpuSeconds)), times(ratio(&s, first, peakMB))})
	}
	return []table{rows}
}

func startupTables(all []series) []table {
	rows := table{{"Workload", "Tool", "Milliseconds", "CPU milliseconds", "Peak MB"}}
	for _, s := range all {
		rows = append(rows, []string{code(s.Workload), s.Tool, spread(&s, func(r run) float64 { return r.Seconds * 1000 }),
			spread(&s, func(r run) float64 { return r.CPUSeconds * 1000 }), spread(&s, peakMB)})
	}
	return []table{rows}
}

func rateTables(all []series) []table {
	rows := table{{"Workload", "Tool", "Cap", "Records", "Arrived/s", "Off the cap by", "Seconds, start to exit"}}
	for _, s := range all {
		arrived := s.median(func(r run) float64 { return r.ArrivalRate })
		rows = append(rows, []string{code(s.Workload), s.Tool, s.Variant, grouped(s.Runs[0].Records), number(arrived),
			fmt.Sprintf("%+.2f%%", 100*(arrived/float64(s.Runs[0].RateCap)-1)), spread(&s, seconds)})
	}
	return []table{rows}
}
