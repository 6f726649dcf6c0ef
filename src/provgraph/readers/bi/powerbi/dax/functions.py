"""What each scalar function of DAX does with its arguments."""

from provgraph.readers.etl.formulas import Function, decoding, either, functions, plain
from provgraph.readers.flow.nodes import Node, computed

_PLAIN = """
    abs acos acosh acot acoth asin asinh atan atanh ceiling convert cos cosh cot coth currency degrees divide even exp
    fact floor gcd int iso.ceiling lcm ln log log10 mod mround odd pi power quotient radians rand randbetween round
    rounddown roundup sign sin sinh sqrt sqrtpi tan tanh trunc date datediff datevalue day edate eomonth hour minute
    month now quarter second time timevalue today utcnow utctoday weekday weeknum year yearfrac networkdays
    combinevalues concatenate exact find fixed format left len lower mid replace rept right search substitute trim
    unichar unicode upper value and or not true false bitand bitor bitxor bitlshift bitrshift blank error isblank
    iserror iseven isodd islogical isnontext isnumber istext isempty isboolean iscurrency isdatetime isdecimal
    isdouble isint64 isinteger isnumeric isstring containsstring containsstringexact containsrow username
    userprincipalname userobjectid userculture customdata nameof evaluateandlog ignore nonvisual selectedmeasure
    selectedmeasurename selectedmeasureformatstring isselectedmeasure hasonevalue hasonefilter isfiltered
    iscrossfiltered isinscope issubtotal isafter isonorafter path pathcontains pathitem pathitemreverse pathlength
    sum average averagea min mina max maxa count counta countblank distinctcount distinctcountnoblank
    approximatedistinctcount product median geomean stdev.s stdev.p var.s var.p percentile.inc percentile.exc rank.eq
    beta.dist beta.inv chisq.dist chisq.dist.rt chisq.inv chisq.inv.rt combin combina confidence.norm confidence.t
    expon.dist norm.dist norm.inv norm.s.dist norm.s.inv permut poisson.dist t.dist t.dist.2t t.dist.rt t.inv t.inv.2t
    accrint accrintm amordegrc amorlinc coupdaybs coupdays coupdaysnc coupncd coupnum couppcd cumipmt cumprinc db ddb
    disc dollarde dollarfr duration effect fv intrate ipmt ispmt mduration nominal nper oddfprice oddfyield oddlprice
    oddlyield pduration pmt ppmt price pricedisc pricemat pv rate received rri sln syd tbilleq tbillprice tbillyield
    vdb yield yielddisc yieldmat tocsv tojson orderby partitionby matchby userelationship crossfilter
"""
_UNDER_FILTERS = """
    totalytd totalqtd totalmtd totalwtd openingbalanceyear openingbalancequarter openingbalancemonth
    openingbalanceweek closingbalanceyear closingbalancequarter closingbalancemonth closingbalanceweek
"""

SCALARS: dict[str, Function] = (
    functions(plain, _PLAIN)
    | functions(either, "coalesce iferror selectedvalue")
    | functions(decoding, "switch")
    | functions(lambda arguments: Node(arguments[1:], arguments[:1]), "if if.eager")
    | functions(lambda arguments: Node(arguments[:1], arguments[1:]), "calculate earlier earliest")
    | functions(lambda arguments: computed(arguments[:1], arguments[1:]), _UNDER_FILTERS)
    | functions(lambda arguments: computed([], arguments), "rank rownumber contains")
    | functions(lambda arguments: Node(arguments[1:], arguments[:1]), "firstnonblankvalue lastnonblankvalue")
    # The result, then pairs of a column and what is looked for in it, then perhaps a default.
    | functions(
        lambda arguments: Node(
            [*arguments[:1], *arguments[len(arguments) - 1 + len(arguments) % 2 :]],
            arguments[1 : len(arguments) - 1 + len(arguments) % 2],
        ),
        "lookupvalue",
    )
)
# A table, then what is worked out for each of its rows.
_ITERATORS = """
    sumx averagex minx maxx countx countax productx medianx geomeanx stdevx.s stdevx.p varx.s varx.p percentilex.inc
    percentilex.exc concatenatex rankx xirr xnpv
"""
ITERATORS = frozenset(_ITERATORS.split())
# A column of dates, of which the other arguments choose some.
_PERIODS = """
    dateadd datesbetween datesinperiod datesmtd datesqtd datesytd dateswtd sameperiodlastyear parallelperiod
    previousday previousweek previousmonth previousquarter previousyear nextday nextweek nextmonth nextquarter
    nextyear startofweek startofmonth startofquarter startofyear endofweek endofmonth endofquarter endofyear firstdate
    lastdate firstnonblank lastnonblank
"""
PERIODS = frozenset(_PERIODS.split())
# The words that some functions take as options.
_OPTIONS = """
    true false asc desc day week month quarter year hour minute second both none oneway oneway_leftfiltersright
    oneway_rightfiltersleft dense skip abs rel keep default first last integer double string boolean currency datetime
    decimal int64 text precise truncated extending anchored
"""
OPTIONS = frozenset(_OPTIONS.split())
