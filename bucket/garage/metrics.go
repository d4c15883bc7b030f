package garage

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// MetricsText returns the node's metrics in Prometheus's text format. Garage counts the rows of every table for it.
func (c *Client) MetricsText(ctx context.Context) ([]byte, error) {
	code, text, err := c.roundTrip(ctx, http.MethodGet, c.admin+"/metrics", nil)
	if err != nil {
		return nil, fmt.Errorf("garage metrics: %w", err)
	}
	if code != http.StatusOK {
		return nil, fmt.Errorf("garage metrics: the reply has status %d", code)
	}
	return text, nil
}

// metrics returns the node's series, each under its name and labels as they are printed. Fractions are cut off.
func (c *Client) metrics(ctx context.Context) (map[string]int64, error) {
	text, err := c.MetricsText(ctx)
	if err != nil {
		return nil, err
	}
	series := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		space := strings.LastIndexByte(line, ' ')
		if space < 0 || line[0] == '#' {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		if err != nil {
			return nil, fmt.Errorf("garage metrics: %s: %w", line[:space], err)
		}
		series[line[:space]] = int64(value)
	}
	return series, nil
}

// byTable returns the values of one of Garage's metrics, by the table's name.
func byTable(series map[string]int64, metric string) map[string]int64 {
	values := map[string]int64{}
	for name, value := range series {
		if table, ok := strings.CutPrefix(name, metric+`{table_name="`); ok {
			values[strings.TrimSuffix(table, `"}`)] = value
		}
	}
	return values
}
