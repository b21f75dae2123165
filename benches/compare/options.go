package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const usage = `Usage:
  benches/run [OPTION...]         measure, save the results and print them
  benches/run report [OPTION...]  print saved results again (takes -results and -chart)
  benches/run stop [OPTION...]    end a kept broker and remove its data (takes -dir)

Options:
`

// An empty list or a zero leaves the choice to each suite.
type options struct {
	root, command       string
	dir, results, chart string
	suites              []suite
	workloads           []workload
	tools               []string
	binaries            []namedBinary
	rounds              int
	scale               float64
	keep, warmUp        bool
}

type namedBinary struct{ name, path string }

func parseOptions(root string, args []string) (options, error) {
	opts := options{root: root, suites: suites[:1]}
	if len(args) > 0 && (args[0] == "report" || args[0] == "stop") {
		opts.command, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet("benches/run", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	listFlag(flags, "suites", "copy", &opts.suites, suites, func(s suite) string { return s.name })
	listFlag(flags, "workloads", "each suite's own", &opts.workloads, workloads, func(w workload) string { return w.name })
	listFlag(flags, "tools", "each suite's own", &opts.tools, toolKinds, func(kind string) string { return kind })
	flags.Func("kreplay", "measure the binary `[NAME=]PATH` and build none; repeat it to compare several", opts.addBinary)
	flags.IntVar(&opts.rounds, "rounds", 0, "timed runs of each tool (default: each suite's own)")
	flags.Float64Var(&opts.scale, "scale", 1, "multiplies the number of records in every workload")
	flags.BoolVar(&opts.warmUp, "warm-up", true, "begin each comparison with untimed runs")
	flags.BoolVar(&opts.keep, "keep", false, "leave the broker up and loaded; later runs with the same -dir use it")
	flags.StringVar(&opts.dir, "dir", fmt.Sprintf("/dev/shm/kreplay-bench-%d", os.Getuid()), "a new `folder` for the broker's data")
	flags.StringVar(&opts.results, "results", filepath.Join(root, "target/compare/results.json"), "the JSON `file` of results")
	flags.StringVar(&opts.chart, "chart", "", "draw the copy suite into this SVG `file`")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	case opts.rounds < 0:
		return opts, errors.New("-rounds must be positive")
	case !(opts.scale > 0 && opts.scale <= 20):
		return opts, errors.New("-scale must be above 0 and at most 20")
	}
	return opts, nil
}

// listFlag declares a flag that picks from known by name.
func listFlag[T any](flags *flag.FlagSet, flagName, fallback string, picked *[]T, known []T, nameOf func(T) string) {
	var names []string
	for _, item := range known {
		names = append(names, nameOf(item))
	}
	choices := strings.Join(names, ",")
	flags.Func(flagName, fmt.Sprintf("all, or a `list` from %s (default: %s)", choices, fallback), func(list string) error {
		if list == "all" {
			list = choices
		}
		wanted := strings.Split(list, ",")
		for _, name := range wanted {
			if !slices.Contains(names, name) {
				return fmt.Errorf("%q is not one of %s", name, choices)
			}
		}
		*picked = slices.DeleteFunc(slices.Clone(known), func(item T) bool { return !slices.Contains(wanted, nameOf(item)) })
		return nil
	})
}

func (opts *options) addBinary(text string) error {
	name, path, named := strings.Cut(text, "=")
	if !named {
		name, path = filepath.Base(text), text
	}
	taken := slices.ContainsFunc(opts.binaries, func(other namedBinary) bool { return other.name == name })
	if taken || name != kreplay && slices.Contains(toolKinds, name) {
		return fmt.Errorf("the name %q is taken; give another as NAME=PATH", name)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	opts.binaries = append(opts.binaries, namedBinary{name, path})
	return nil
}
