package slot

import "strconv"

// followPrefix and a database's number are the key of the deadline, in Unix milliseconds, until which
// `sluice import` replicates into that database. The import renews it, so it lapses if the import is killed.
const followPrefix = "follow/"

// SetFollowDeadline changes a database's deadline in the values of Settings. 0 removes it.
func SetFollowDeadline(values map[string]string, db int, deadline int64) {
	if key := followPrefix + strconv.Itoa(db); deadline == 0 {
		delete(values, key)
	} else {
		values[key] = strconv.FormatInt(deadline, 10)
	}
}

// GetFollowDeadlines returns each database's deadline, or 0 if it has none.
func (s Settings) GetFollowDeadlines() *[DatabaseCount]int64 {
	deadlines := new([DatabaseCount]int64)
	for name, value := range s.WithPrefix(followPrefix) {
		if db, err := strconv.ParseUint(name, 10, 16); err == nil && db < DatabaseCount {
			deadlines[db], _ = strconv.ParseInt(value, 10, 64)
		}
	}
	return deadlines
}
