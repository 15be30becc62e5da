package client

import (
	"maps"
	"slices"
	"strings"

	"sluice/proxy/info"
	"sluice/router/command"
	"sluice/wire/resp"
)

// configPrefix starts the keys of CONFIG SET's parameters in the cluster's settings.
const configPrefix = "config/"

// configValidators has the parameters that CONFIG SET changes. Each function
// returns the text to store, or else the reason why the value is invalid.
var configValidators = map[string]func(value []byte) (stored, reason string){
	"notify-keyspace-events": func(value []byte) (stored, reason string) {
		if _, ok := command.ParseEventClasses(value); !ok {
			return "", "Invalid event class character. Use 'Ag$lshzxeKEtmdn'."
		}
		return string(value), ""
	},
	"latency-monitor-threshold": func(value []byte) (stored, reason string) {
		switch milliseconds, ok := resp.ParseInt(value); {
		case !ok:
			return "", "argument couldn't be parsed into an integer"
		case milliseconds < 0:
			return "", "argument must be between 0 and 9223372036854775807 inclusive"
		}
		return string(value), ""
	},
}

func makeConfigSetError(name, reason string) error {
	return resp.Error("ERR CONFIG SET failed (possibly related to argument '" + name + "') - " + reason)
}

// runConfigSet changes all of its parameters for the whole cluster, or none.
func runConfigSet(c *client, _ *resp.Writer, req *resp.Request) error {
	pairs := req.Args[2:]
	if len(pairs)%2 != 0 {
		return resp.ErrSyntax
	}
	if err := c.checkConfigNames(pairs); err != nil {
		return err
	}
	changes := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		name := strings.ToLower(string(pair[0]))
		stored, reason := configValidators[name](pair[1])
		if reason != "" {
			return makeConfigSetError(name, reason)
		}
		changes[configPrefix+name] = stored
	}
	c.updateSettings(func(values map[string]string) error {
		maps.Copy(values, changes)
		return nil
	}, (*resp.Writer).OK)
	return nil
}

func (c *client) checkConfigNames(pairs [][]byte) error {
	isListed := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		spelling := string(resp.BeforeNUL(pair[0]))
		switch name := strings.ToLower(string(pair[0])); {
		case isListed[name]:
			return makeConfigSetError(spelling, "duplicate parameter")
		case configValidators[name] != nil:
			isListed[name] = true
		case slices.ContainsFunc(c.listSettings(), func(s info.Setting) bool { return s.Name == name }):
			return makeConfigSetError(spelling, "can't set immutable config")
		default:
			return resp.Error("ERR Unknown option or number of arguments for CONFIG SET - '" + spelling + "'")
		}
	}
	return nil
}

// listSettings returns the parameters of CONFIG GET.
func (c *client) listSettings() []info.Setting {
	w := c.worker
	return info.ListSettings(&w.config.Process.Server, w.pool.Map(), w.settings, int(c.login.Database), maxInputSize, maxMessageBacklog)
}
