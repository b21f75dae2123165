package main

import (
	"math"
	"slices"
)

// A metric is a figure of one run. Zero means that the run has none.
type metric func(run) float64

func seconds(r run) float64           { return r.Seconds }
func cpuSeconds(r run) float64        { return r.CPUSeconds }
func millionsPerSecond(r run) float64 { return float64(r.Records) / r.Seconds / 1e6 }
func cpuMicros(r run) float64         { return r.CPUSeconds * 1e6 / float64(r.Records) }
func brokerCPUMicros(r run) float64   { return r.BrokerCPUSeconds * 1e6 / float64(r.Records) }
func peakMB(r run) float64            { return float64(r.PeakBytes) / 1e6 }
func outputMB(r run) float64          { return float64(r.OutputBytes) / 1e6 }
func outputBatches(r run) float64     { return float64(r.OutputBatches) }

func (s *series) sorted(of metric) []float64 {
	var values []float64
	for _, r := range s.Runs {
		values = append(values, of(r))
	}
	slices.Sort(values)
	return values
}

func (s *series) median(of metric) float64 {
	values := s.sorted(of)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// ratio compares medians. It is zero if either side lacks the figure.
func ratio(s, base *series, of metric) float64 {
	if s == nil || base == nil || base.median(of) == 0 {
		return 0
	}
	return s.median(of) / base.median(of)
}

// geometricMean is zero if any value is.
func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}
