package acl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/wire/resp"
)

// A user is one of the cluster's settings. This is a stored format: a line with the ID, a line with the
// rules for logging in, and a line of rules for each selector. No rule contains white space.
const settingPrefix = "user/"

// maxRuleCount bounds a user's rules, because adding one searches the earlier ones.
const maxRuleCount = 4096

var errRuleCount = resp.Error(fmt.Sprintf("ERR a user may have at most %d rules", maxRuleCount))

func (u *User) encode() string {
	lines := []string{strconv.FormatUint(u.ID, 10), strings.Join(u.listLoginRules(new(Policy)), " ")}
	for i := range u.selectors {
		lines = append(lines, u.selectors[i].describe("%RW~")) // "~*" would mean allkeys
	}
	return strings.Join(lines, "\n")
}

// decodeUser returns a user without permissions if the setting is malformed, or has rules of a later release.
func decodeUser(name, stored string) *User {
	lines := strings.Split(stored, "\n")
	id, err := strconv.ParseUint(lines[0], 10, 64)
	u := newUser(name, id)
	if err != nil || len(lines) < 3 || u.decodeRules(lines[1], lines[2:]) != nil {
		u = newUser(name, id)
	}
	u.stored = stored
	u.deriveFields()
	return u
}

func (u *User) decodeRules(loginRules string, selectorRules []string) error {
	u.selectors = nil
	for _, rules := range selectorRules {
		if err := u.addSelector(rules); err != nil {
			return err
		}
	}
	return u.applyRules(strings.Split(loginRules, " "))
}

func countRules(text string) int { return len(strings.FieldsFunc(text, isSpace)) }

// SetUser runs ACL SETUSER on the values of the cluster's settings. A user that it creates gets newID.
func (p *Policy) SetUser(values map[string]string, name string, rules []string, newID uint64) error {
	if hasSpaceOrNUL(name) {
		return resp.Error("ERR Usernames can't contain spaces or null characters")
	}
	if len(rules) > maxRuleCount || countRules(strings.Join(rules, " ")) > maxRuleCount {
		return errRuleCount
	}
	u := newUser(name, newID)
	if stored, exists := values[settingPrefix+name]; exists {
		u = decodeUser(name, stored)
	} else if name == DefaultUserName {
		u = newDefaultUser()
	}
	if err := u.applyRules(rules); err != nil {
		return err
	}
	if u.needsNoPassword && !p.acceptsAnyPassword(u) && slices.ContainsFunc(rules, func(rule string) bool { return lowerASCII(rule) == "nopass" }) {
		return resp.Error("ERR the cluster has a password, so the default user cannot be nopass")
	}
	stored := u.encode()
	if countRules(stored) > maxRuleCount {
		return errRuleCount
	}
	values[settingPrefix+name] = stored
	return nil
}

// DeleteUsers deletes users from the values of the cluster's settings, and returns how many there were.
// The default user gets its initial rules back.
func DeleteUsers(values map[string]string, names ...string) (deletedCount int) {
	initialCount := len(values)
	for _, name := range names {
		delete(values, settingPrefix+name)
	}
	return initialCount - len(values)
}
