package jobspec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/go-cty-funcs/crypto"
	"github.com/hashicorp/go-cty-funcs/encoding"
	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/hashicorp/go-cty-funcs/uuid"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// builtin is a function and, if its work or result can far outgrow its
// arguments, an estimate of that.
type builtin struct {
	function.Function
	cost estimate
}

var builtins = map[string]builtin{
	"abs":             {stdlib.AbsoluteFunc, nil},
	"base64decode":    {encoding.Base64DecodeFunc, nil},
	"base64encode":    {encoding.Base64EncodeFunc, nil},
	"basename":        {filesystem.BasenameFunc, nil},
	"bcrypt":          {crypto.BcryptFunc, bcryptCost},
	"ceil":            {stdlib.CeilFunc, nil},
	"chomp":           {stdlib.ChompFunc, nil},
	"chunklist":       {stdlib.ChunklistFunc, nil},
	"cidrhost":        {cidr.HostFunc, nil},
	"cidrnetmask":     {cidr.NetmaskFunc, nil},
	"cidrsubnet":      {cidr.SubnetFunc, nil},
	"cidrsubnets":     {cidr.SubnetsFunc, nil},
	"coalesce":        {stdlib.CoalesceFunc, unifyCost},
	"coalescelist":    {stdlib.CoalesceListFunc, nil},
	"compact":         {stdlib.CompactFunc, nil},
	"concat":          {stdlib.ConcatFunc, unifyCost},
	"contains":        {stdlib.ContainsFunc, containsCost},
	"csvdecode":       {stdlib.CSVDecodeFunc, csvCost},
	"dirname":         {filesystem.DirnameFunc, nil},
	"distinct":        {stdlib.DistinctFunc, setCost},
	"element":         {stdlib.ElementFunc, nil},
	"flatten":         {stdlib.FlattenFunc, nil},
	"floor":           {stdlib.FloorFunc, nil},
	"format":          {stdlib.FormatFunc, formatCost},
	"formatdate":      {stdlib.FormatDateFunc, nil},
	"formatlist":      {stdlib.FormatListFunc, formatListCost},
	"indent":          {stdlib.IndentFunc, indentCost},
	"index":           {stdlib.IndexFunc, nil},
	"join":            {stdlib.JoinFunc, joinCost},
	"jsondecode":      {stdlib.JSONDecodeFunc, jsonCost},
	"jsonencode":      {stdlib.JSONEncodeFunc, nil},
	"keys":            {stdlib.KeysFunc, nil},
	"length":          {stdlib.LengthFunc, nil},
	"log":             {stdlib.LogFunc, nil},
	"lookup":          {stdlib.LookupFunc, lookupCost},
	"lower":           {stdlib.LowerFunc, nil},
	"max":             {stdlib.MaxFunc, nil},
	"md5":             {crypto.Md5Func, nil},
	"merge":           {stdlib.MergeFunc, nil},
	"min":             {stdlib.MinFunc, nil},
	"parseint":        {stdlib.ParseIntFunc, parseIntCost},
	"pow":             {stdlib.PowFunc, nil},
	"range":           {stdlib.RangeFunc, nil}, // stops at 1024 elements
	"regex_replace":   {stdlib.RegexReplaceFunc, regexReplaceCost},
	"replace":         {stdlib.ReplaceFunc, replaceCost},
	"reverse":         {reverseFunc, nil},
	"rsadecrypt":      {crypto.RsaDecryptFunc, rsaCost},
	"setintersection": {stdlib.SetIntersectionFunc, setCost},
	"setproduct":      {stdlib.SetProductFunc, productCost},
	"setunion":        {stdlib.SetUnionFunc, setCost},
	"sha1":            {crypto.Sha1Func, nil},
	"sha256":          {crypto.Sha256Func, nil},
	"sha512":          {crypto.Sha512Func, nil},
	"signum":          {stdlib.SignumFunc, nil},
	"slice":           {stdlib.SliceFunc, nil},
	"sort":            {stdlib.SortFunc, nil},
	"split":           {stdlib.SplitFunc, splitCost},
	"strlen":          {stdlib.StrlenFunc, nil},
	"strrev":          {stdlib.ReverseFunc, nil},
	"substr":          {stdlib.SubstrFunc, nil},
	"timeadd":         {stdlib.TimeAddFunc, nil},
	"title":           {stdlib.TitleFunc, nil},
	"trim":            {stdlib.TrimFunc, trimCost},
	"trimprefix":      {stdlib.TrimPrefixFunc, nil},
	"trimspace":       {stdlib.TrimSpaceFunc, nil},
	"trimsuffix":      {stdlib.TrimSuffixFunc, nil},
	"upper":           {stdlib.UpperFunc, nil},
	"urlencode":       {encoding.URLEncodeFunc, nil},
	"uuidv4":          {uuid.V4Func, nil},
	"uuidv5":          {uuid.V5Func, nil},
	"values":          {stdlib.ValuesFunc, nil},
	"yamldecode":      {ctyyaml.YAMLDecodeFunc, yamlCost},
	"yamlencode":      {ctyyaml.YAMLEncodeFunc, nil},
	"zipmap":          {stdlib.ZipmapFunc, nil},
}

// hostBuiltins returns the functions that look at this machine.
func hostBuiltins(dir string) map[string]builtin {
	return map[string]builtin{
		"abspath":    {filesystem.AbsPathFunc, nil},
		"file":       {filesystem.MakeFileFunc(dir, false), fileCost(dir)},
		"filebase64": {filesystem.MakeFileFunc(dir, true), fileCost(dir)},
		"fileexists": {filesystem.MakeFileExistsFunc(dir), nil},
		"fileset":    {filesystem.MakeFileSetFunc(dir), nil},
		"pathexpand": {filesystem.PathExpandFunc, nil},
	}
}

// functions returns all that a job may call, drawing on this budget.
func (b *budget) functions(dir string) map[string]function.Function {
	all := map[string]function.Function{
		// These take expressions, which pay for themselves.
		"can": tryfunc.CanFunc,
		"try": tryfunc.TryFunc,
		"convert": dynamicFunc(typeexpr.ConvertFunc.Params(), nil, func(args []cty.Value) (cty.Value, error) {
			return b.convert(args[0], typeexpr.TypeConstraintFromVal(args[1]))
		}),
	}
	for name, f := range builtins {
		all[name] = b.guard(f)
	}
	for name, f := range hostBuiltins(dir) {
		if dir == "" {
			f.cost = forbidden
		}
		all[name] = b.guard(f)
	}
	return all
}

func forbidden(*budget, []cty.Value) (float64, error) {
	return 0, errors.New("filesystem functions are disabled here; parse the job on the machine that has the files")
}

// guard returns a function that pays before it runs. It takes arguments of
// any type and converts them itself, since conversion too must be paid for.
func (b *budget) guard(f builtin) function.Function {
	params, variadic := f.Params(), f.VarParam()
	loose := slices.Clone(params)
	if variadic != nil {
		params = append(params, *variadic)
		variadic.Type = cty.DynamicPseudoType
	}
	for i := range loose {
		loose[i].Type = cty.DynamicPseudoType
	}
	return dynamicFunc(loose, variadic, func(args []cty.Value) (_ cty.Value, err error) {
		args = slices.Clone(args)
		for i := range args {
			if args[i], err = b.convert(args[i], params[min(i, len(params)-1)].Type); err != nil {
				return cty.NilVal, function.NewArgError(i, err)
			}
		}
		if f.cost != nil {
			cost, err := f.cost(b, args)
			if err = cmp.Or(err, b.spend(cost)); err != nil {
				return cty.NilVal, err
			}
		}
		v, err := f.Call(args)
		if p, ok := errors.AsType[function.PanicError](err); ok {
			err = fmt.Errorf("%v", p.Value) // without the stack trace
		}
		return v, err
	})
}

// dynamicFunc makes a function whose result may be of any type.
func dynamicFunc(params []function.Parameter, variadic *function.Parameter, impl func([]cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params:   params,
		VarParam: variadic,
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	})
}

// reverseFunc takes a list, as Nomad documents, or a string, as Nomad does.
var reverseFunc = dynamicFunc(stdlib.ReverseListFunc.Params(), nil, func(args []cty.Value) (cty.Value, error) {
	if isString(args[0]) {
		return stdlib.Reverse(args[0])
	}
	return stdlib.ReverseList(args[0])
})
