package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A table's first row is its heading. A figure of zero prints as an empty cell.
type table [][]string

// markdown pads the cells, to be read in a terminal too, and leaves out empty columns.
func (t table) markdown() string {
	lines := make([]string, len(t))
	rule := ""
	for column := range t[0] {
		if !slices.ContainsFunc(t[1:], func(row []string) bool { return row[column] != "" }) {
			continue
		}
		width := 0
		for _, row := range t {
			width = max(width, utf8.RuneCountInString(row[column]))
		}
		for i, row := range t {
			lines[i] += fmt.Sprintf("| %-*s ", width, row[column])
		}
		rule += "|" + strings.Repeat("-", width+2)
	}
	return strings.Join(slices.Insert(lines, 1, rule), "|\n") + "|\n"
}

func code(text string) string { return "`" + text + "`" }

// number keeps three significant digits, and all digits before the point.
func number(value float64) string {
	switch {
	case value == 0 || value >= 100:
		return count(value)
	default:
		return strconv.FormatFloat(value, 'f', 2-int(math.Floor(math.Log10(value))), 64)
	}
}

func count(value float64) string {
	if value == 0 {
		return ""
	}
	return grouped(int(math.Round(value)))
}

func grouped(value int) string {
	if value < 1000 {
		return strconv.Itoa(value)
	}
	return fmt.Sprintf("%s,%03d", grouped(value/1000), value%1000)
}

func spread(s *series, of metric) string {
	values := s.sorted(of)
	if len(values) == 1 || values[0] == 0 {
		return number(s.median(of))
	}
	return fmt.Sprintf("%s (%s–%s)", number(s.median(of)), number(values[0]), number(values[len(values)-1]))
}

func times(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f×", ratio)
}

func fraction(ratio float64) string {
	if ratio == 0 || ratio >= 1 {
		return times(ratio)
	}
	return "1/" + number(1/ratio)
}

func percent(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f%%", 100*ratio)
}
