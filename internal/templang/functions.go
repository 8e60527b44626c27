package templang

import (
	"slices"
	"strings"
	"sync"
)

// builtins are the functions of text/template that a node leaves as they are.
const builtins = `and call eq ge gt index le len lt ne not or slice`

const provided = `html js print printf println urlquery
	env envOrDefault mustEnv file executeTemplate scratch
	nomadVar nomadVarExists nomadVarList nomadVarListSafe nomadService nomadServices service services
	add subtract multiply divide modulo minimum maximum
	base64Decode base64Encode base64URLDecode base64URLEncode md5sum sha256Hex hmacSHA256Hex
	byMeta byTag contains containsAll containsAny containsNone containsNotAll in loop
	explodeMap mergeMap mergeMapWithOverride
	indent join regexMatch regexReplaceAll replace replaceAll split splitToMap
	toLower toTitle toUpper trim trimPrefix trimSpace trimSuffix
	parseBool parseFloat parseInt parseJSON parseUint parseYAML
	toJSON toJSONPretty toUnescapedJSON toUnescapedJSONPretty toTOML toYAML
	sockaddr timestamp`

// SprigPrefix goes before the name of each function of the sprig library.
const SprigPrefix = "sprig_"

// sprig leaves out what reads the agent's environment, uses the network or makes keys.
const sprig = `ago date dateInZone dateModify mustDateModify duration durationRound htmlDate htmlDateInZone
	now toDate mustToDate unixEpoch
	abbrev abbrevboth trunc trim upper lower title untitle substr repeat trimAll trimSuffix trimPrefix nospace initials
	randAlphaNum randAlpha randAscii randNumeric randBytes randInt uuidv4 swapcase shuffle snakecase camelcase kebabcase
	wrap wrapWith contains hasPrefix hasSuffix quote squote cat indent nindent replace plural
	sha1sum sha256sum sha512sum adler32sum bcrypt htpasswd encryptAES decryptAES b64enc b64dec b32enc b32dec
	toString toStrings atoi int64 int float64 toDecimal seq until untilStep split splitList splitn join sortAlpha
	add1 add sub div mod mul add1f addf subf divf mulf max min maxf minf ceil floor round
	default empty coalesce all any compact mustCompact ternary fail
	fromJson toJson toPrettyJson toRawJson mustFromJson mustToJson mustToPrettyJson mustToRawJson
	deepCopy mustDeepCopy typeOf typeIs typeIsLike kindOf kindIs deepEqual base dir clean ext isAbs
	tuple list dict get set unset hasKey pluck keys pick omit merge mergeOverwrite mustMerge mustMergeOverwrite values dig
	append push mustAppend mustPush prepend mustPrepend first mustFirst rest mustRest last mustLast initial mustInitial
	reverse mustReverse uniq mustUniq without mustWithout has mustHas slice mustSlice concat chunk mustChunk
	regexMatch mustRegexMatch regexFindAll mustRegexFindAll regexFind mustRegexFind regexReplaceAll mustRegexReplaceAll
	regexReplaceAllLiteral mustRegexReplaceAllLiteral regexSplit mustRegexSplit regexQuoteMeta
	semver semverCompare urlParse urlJoin`

var refused = [...]struct{ names, why string }{
	{"key keyExists keyOrDefault ls safeLs tree safeTree byKey explode", "reads Consul's KV store, which Drover does not have: use nomadVar"},
	{"secret secrets pkiCert", "reads Vault, which Drover does not have: use nomadVar"},
	{"caLeaf caRoots connect", "needs Consul Connect, which Drover does not have: use service or nomadService"},
	{"node nodes datacenters peerings partitions exportedServices importedServices", `reads Consul's catalogue of nodes, which Drover does not have: use env "node.unique.name", or service`},
	{"plugin writeToFile sprig_env sprig_expandenv sprig_getHostByName", "would reach outside the task, and is not available"},
}

// Provided returns the sorted names of the functions that a node supplies.
var Provided = sync.OnceValue(func() []string {
	names := strings.Fields(provided)
	for name := range strings.FieldsSeq(sprig) {
		names = append(names, SprigPrefix+name)
	}
	slices.Sort(names)
	return names
})

// refuse says why a function cannot be called, or returns "".
func refuse(name string) string {
	if _, found := slices.BinarySearch(Provided(), name); found || slices.Contains(strings.Fields(builtins), name) {
		return ""
	}
	for _, r := range refused {
		if slices.Contains(strings.Fields(r.names), name) {
			return r.why
		}
	}
	return "is not defined"
}
