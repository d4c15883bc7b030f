package integrity

import (
	"regexp"
	"strings"
)

// pageSize is that of Garage's database. A new one has a single page, and its tables in the write-ahead log.
const pageSize = 4096

// Files is what is on a replica's volume while Garage does not run.
type Files struct {
	HasDatabase  bool
	DatabaseSize int64
	// LogSize is the size of the write-ahead log, or zero.
	LogSize int64
	// Garage makes its node key after the database, and stores a layout after the tables.
	HasNodeKey, HasLayout bool
	HasSnapshot           bool
}

// Emptiness says how a database that once existed has lost all that it held, or nothing. Garage would take it for a new one
// and start empty, under its old identity.
func (f Files) Emptiness() string {
	switch {
	case !f.HasNodeKey && !f.HasLayout && !f.HasSnapshot:
		return ""
	case !f.HasDatabase:
		return "is gone"
	case f.DatabaseSize == 0:
		return "is an empty file"
	case f.DatabaseSize <= pageSize && f.LogSize == 0 && (f.HasLayout || f.HasSnapshot):
		return "has no tables"
	}
	return ""
}

// SQLiteVerdict returns SQLite's words for a damaged file if the text has them, or nothing. A full disk, a missing
// permission, a lock and a failed read all have other words.
func SQLiteVerdict(text string) string {
	for _, verdict := range []string{"database disk image is malformed", "file is not a database", "malformed database schema", "unsupported file format"} {
		if strings.Contains(text, verdict) {
			return verdict
		}
	}
	return ""
}

// Sign is what a line of Garage's output says about the data.
type Sign int

// No sign is a proof by itself: a line may quote a peer or a client.
const (
	NoSign Sign = iota
	// BadBlock is about a block that is corrupt or could not be fetched.
	BadBlock
	// BadRow is about a row that could be read and not decoded.
	BadRow
	// BadPage has SQLite's verdict on a query.
	BadPage
	// FailedOpen has SQLite's verdict on a new connection.
	FailedOpen
	// LastWords has SQLite's verdict outside the log, where Garage writes only as it ends.
	LastWords
)

var logLine = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\S+ +[A-Z]+ (\S+): `)

// ReadLine classifies one line of Garage's output.
func ReadLine(line string) Sign {
	// What follows these words happened on another node.
	line, _, _ = strings.Cut(line, "Remote error")
	var source string
	if match := logLine.FindStringSubmatch(line); match != nil {
		source = match[1]
	}
	hasVerdict := SQLiteVerdict(line) != ""
	switch {
	case hasVerdict && source == "":
		return LastWords
	case hasVerdict && source == "r2d2":
		return FailedOpen
	case hasVerdict:
		return BadPage
	case source == "garage_table::data" && strings.Contains(line, "Unable to decode entry"):
		return BadRow
	case strings.HasPrefix(source, "garage_block::"):
		return BadBlock
	}
	return NoSign
}
