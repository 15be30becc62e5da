package slot

import "encoding/json"

const pauseKey = "pause"

// A Pause is the state of CLIENT PAUSE. This is a stored format.
type Pause struct {
	Deadline int64 `json:"deadline"` // Unix milliseconds; the zero value is no pause
	IsAll    bool  `json:"all"`      // otherwise only writes wait
}

// GetPause returns the latest pause, which may have ended.
func (s Settings) GetPause() (pause Pause) {
	_ = json.Unmarshal([]byte(s.Values[pauseKey]), &pause) // it is missing if there is none
	return pause
}

// ExtendPause adds a pause to the settings' values. As in Redis, one that has not ended by now is never shortened or relaxed.
func ExtendPause(values map[string]string, added Pause, now int64) {
	if current := (Settings{Values: values}).GetPause(); current.Deadline > now {
		added = Pause{Deadline: max(added.Deadline, current.Deadline), IsAll: added.IsAll || current.IsAll}
	}
	encoded, _ := json.Marshal(added) // a number and a boolean cannot fail to encode
	values[pauseKey] = string(encoded)
}

// EndPause removes the pause from the settings' values.
func EndPause(values map[string]string) { delete(values, pauseKey) }
