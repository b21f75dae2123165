package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// results is the JSON file. It holds every timed run, and nothing derived from them.
type results struct {
	Started  time.Time `json:"started"`
	Command  string    `json:"command"`
	CPU      string    `json:"cpu"`
	Cores    int       `json:"cores"`
	Kafka    string    `json:"kafka"`
	Scale    float64   `json:"scale"`
	Series   []series  `json:"series"`
	Failures []string  `json:"failures,omitempty"`
}

// A series is one trial's runs, a run for each round.
type series struct {
	Suite    string `json:"suite"`
	Workload string `json:"workload"`
	Tool     string `json:"tool"`
	Variant  string `json:"variant,omitempty"`
	Runs     []run  `json:"runs"`
}

type run struct {
	Records          int     `json:"records"`
	Seconds          float64 `json:"seconds"`
	CPUSeconds       float64 `json:"cpu_seconds,omitempty"`
	BrokerCPUSeconds float64 `json:"broker_cpu_seconds"`
	PeakBytes        int     `json:"peak_bytes,omitempty"`
	OutputBytes      int     `json:"output_bytes,omitempty"`
	OutputBatches    int     `json:"output_batches,omitempty"`
	RateCap          int     `json:"rate_cap,omitempty"`
	ArrivalRate      float64 `json:"arrival_rate,omitempty"`
}

func newResults(opts options) *results {
	found := &results{Started: time.Now().UTC().Truncate(time.Second), CPU: runtime.GOARCH, Cores: runtime.NumCPU(),
		Kafka: "unknown", Scale: opts.scale, Command: strings.Join(append([]string{"benches/run"}, os.Args[1:]...), " ")}
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
			found.CPU = string(model[1])
		}
	}
	if version, err := os.ReadFile(opts.dir + "/version"); err == nil {
		found.Kafka = strings.TrimSpace(string(version))
	}
	return found
}

func readResults(path string) (*results, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var found results
	if err := json.Unmarshal(text, &found); err != nil {
		return nil, fmt.Errorf("%s is not a file of results: %w", path, err)
	}
	if slices.ContainsFunc(found.Series, func(s series) bool { return len(s.Runs) == 0 }) {
		return nil, fmt.Errorf("%s has a series with no runs", path)
	}
	return &found, nil
}

func (r *results) save(path string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

func (r *results) ofSuite(name string) []series {
	return slices.DeleteFunc(slices.Clone(r.Series), func(s series) bool { return s.Suite != name })
}

// find returns the first series of a tool on a workload, or nil.
func find(all []series, workload, tool string) *series {
	if i := slices.IndexFunc(all, func(s series) bool { return s.Workload == workload && s.Tool == tool }); i >= 0 {
		return &all[i]
	}
	return nil
}

// distinct lists a field's values in the order of their first appearance.
func distinct(all []series, field func(series) string) (values []string) {
	for _, s := range all {
		if !slices.Contains(values, field(s)) {
			values = append(values, field(s))
		}
	}
	return values
}

func toolOf(s series) string     { return s.Tool }
func workloadOf(s series) string { return s.Workload }
