package acl

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"strings"

	"sluice/router/command"
	"sluice/wire/resp"
)

// DefaultUserName is the user of a new connection.
const DefaultUserName = "default"

// A User is a name, its passwords and its permissions.
type User struct {
	Name string
	// ID names the user on links. A user that is deleted and created again gets another; the default user's is 0.
	ID uint64
	// Tenant lists the databases of a user whose own rules limit them, as in "1,2". It is empty for other users.
	Tenant string
	// HomeDatabase is the only database of a tenant that has one, or else 0.
	HomeDatabase uint16

	isUnrestricted    bool
	isDeleted         bool
	isEnabled         bool
	needsNoPassword   bool
	skipsSanitization bool     // only reported: RESTORE always validates
	passwordHashes    []string // SHA-256, in hexadecimal
	selectors         []selector
	isAllowedAtHome   []bool // by command ID: in HomeDatabase the command is allowed with any arguments
	channelPrefix     []byte
	stored            string // the setting that it was decoded from
}

func newUser(name string, id uint64) *User {
	return &User{Name: name, ID: id, selectors: []selector{newSelector()}}
}

func newDefaultUser() *User {
	u := newUser(DefaultUserName, 0)
	_ = u.applyRules(strings.Fields("on nopass ~* &* +@all")) // they are valid
	return u
}

// newDeletedUser returns a user without permissions.
func newDeletedUser(name string) *User {
	u := newUser(name, ^uint64(0)-1)
	_ = u.applyRules([]string{"resetdbs"}) // it is valid
	u.isDeleted = true
	return u
}

// IsDeleted reports whether the user no longer exists.
func (u *User) IsDeleted() bool { return u.isDeleted }

// IsUnrestricted reports whether the user may run every request.
func (u *User) IsUnrestricted() bool { return u.isUnrestricted }

// CanSeeDatabase reports whether a database is the tenant's, or the user is no tenant.
func (u *User) CanSeeDatabase(database int) bool { return u.selectors[0].hasDatabase(database) }

// CanSeeTenant reports whether the user may see what belongs to a user with the given Tenant.
func (u *User) CanSeeTenant(tenant string) bool { return u.Tenant == "" || u.Tenant == tenant }

// applyRules applies the arguments of ACL SETUSER. After an error the user must be discarded.
func (u *User) applyRules(args []string) error {
	rules, err := joinSelectors(args)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if err := u.applyRule(rule); err != nil {
			return resp.Error("ERR Error in ACL SETUSER modifier '" + string(resp.BeforeNUL([]byte(rule))) + "': " + err.Error())
		}
	}
	u.deriveFields()
	return nil
}

// joinSelectors makes one rule of a selector that spans several arguments.
func joinSelectors(args []string) (rules []string, err error) {
	for len(args) > 0 {
		last := 0
		if strings.HasPrefix(args[0], "(") {
			if last = slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, ")") }); last < 0 {
				return nil, resp.Error("ERR Unmatched parenthesis in acl selector starting at '" + args[0] + "'.")
			}
		}
		rules, args = append(rules, strings.Join(args[:last+1], " ")), args[last+1:]
	}
	return rules, nil
}

func (u *User) applyRule(rule string) error {
	switch keyword := lowerASCII(rule); keyword {
	case "":
	case "on", "off":
		u.isEnabled = keyword == "on"
	case "sanitize-payload", "skip-sanitize-payload":
		u.skipsSanitization = keyword != "sanitize-payload"
	case "nopass", "resetpass":
		u.needsNoPassword, u.passwordHashes = keyword == "nopass", nil
	case "clearselectors":
		u.selectors = u.selectors[:1]
	case "reset":
		*u = *newUser(u.Name, u.ID)
	default:
		switch rule[0] {
		case '>', '<':
			return u.changePassword(hashPassword([]byte(rule[1:])), rule[0] == '>')
		case '#', '!':
			return u.changePassword(rule[1:], rule[0] == '#')
		case '(':
			return u.addSelector(rule[1 : len(rule)-1])
		}
		return u.selectors[0].applyRule(rule)
	}
	return nil
}

func (u *User) addSelector(rules string) error {
	added := newSelector()
	for rule := range strings.FieldsFuncSeq(rules, isSpace) {
		if err := added.applyRule(rule); err != nil {
			return err
		}
	}
	u.selectors = append(u.selectors, added)
	return nil
}

func hashPassword(password []byte) string {
	digest := sha256.Sum256(password)
	return hex.EncodeToString(digest[:])
}

func (u *User) changePassword(hash string, isAdded bool) error {
	switch index := slices.Index(u.passwordHashes, hash); {
	case len(hash) != 2*sha256.Size || strings.Trim(hash, "0123456789abcdef") != "":
		return errPasswordHash
	case isAdded:
		if u.needsNoPassword = false; index < 0 {
			u.passwordHashes = append(u.passwordHashes, hash)
		}
	case index < 0:
		return errNoSuchPassword
	default:
		u.passwordHashes = slices.Delete(u.passwordHashes, index, index+1)
	}
	return nil
}

// hasPassword compares with every hash, so that its duration does not reveal which matched.
func (u *User) hasPassword(password []byte) bool {
	given, matchCount := []byte(hashPassword(password)), 0
	for _, hash := range u.passwordHashes {
		matchCount += subtle.ConstantTimeCompare(given, []byte(hash))
	}
	return matchCount > 0
}

// deriveFields computes what requests need from the rules.
func (u *User) deriveFields() {
	root := &u.selectors[0]
	u.isUnrestricted = root.allowsEverything()
	u.Tenant, u.HomeDatabase, u.channelPrefix = "", 0, nil
	if !root.hasAllDatabases {
		u.Tenant = cmp.Or(root.joinDatabases(), "none")
		u.channelPrefix = makeChannelPrefix(u.Tenant)
	}
	if len(root.databases) == 1 {
		u.HomeDatabase = root.databases[0]
	}
	u.isAllowedAtHome = make([]bool, len(root.allowedCommands))
	for id, cmd := range command.Commands() {
		u.isAllowedAtHome[id] = root.allowedCommands[id] && root.hasAllKeys && root.hasDatabase(int(u.HomeDatabase)) &&
			scopes[id] == command.ScopeDatabase && cmd != cmdCopy
	}
}
