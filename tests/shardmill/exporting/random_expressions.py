"""Random SQL of a wanted kind. In a template, `{int}` stands for an expression of that kind."""

import re


def _choices(text):
    return [each.strip() for each in re.split(r";\s", text.strip() + " ") if each.strip()]


_CONSTANTS = {
    "int": "0; 1; 2; 3; (-1); (-4); 7; 10; 100; 100000; 3000000000; null::bigint",
    "small": "0; 1; 2; 3; 5; (-1); (-2); (-3); (-9); 40",
    "decimal": "0.5; 0.1; 2.50; (-1.25); 0.001; 3.14159265; 100.0; 0.0",
    "double": "1e0; 0e0; 2.5e0; (-0.1e0); 1e15; 3e-5; null::double",
    "text": "'a'; ''; 'é'; 'b c'; '12'; '-'; 'It''s'; null::varchar",
    "bool": "true; false; null::boolean",
    "time": "timestamp '2020-02-29 12:00:00'; timestamp '1969-12-31 23:59:59.5'",
    "date": "date '2021-01-03'; date '1900-03-01'",
}
_ANY_KIND = """
    if({bool}, {0}, {0}); coalesce({0}, {0}); nullif({0}, {0}); greatest({0}, {0}); least({0}, {0}, {0});
    case when {bool} then {0} when {bool} then {0} end; case {int} when 1 then {0} else {0} end; try({0})
"""
_TEMPLATES = {
    "int": """
        ({int} + {int}); ({int} - {int}); ({int} * {int}); ({int} // {int}); ({int} % {int}); (- {int}); abs({int});
        sign({double}); sign({decimal}); {bool}::int; {double}::bigint; {decimal}::bigint; try_cast({text} as bigint);
        {int}::smallint; try_cast({double} as int); round({int}, -1); trunc({int}, -2); ({int} & {int}); length({text});
        strpos({text}, 'a'); year({time}); month({date}); day({time}); hour({time}); minute({time}); second({time});
        dayofweek({time}); isodow({date}); week({time}); isoyear({time}); dayofyear({time}); quarter({time});
        millisecond({time}); microsecond({time}); decade({date}); extract(dow from {time}); date_part('years', {date});
        epoch_ms({time}); epoch_us({time}); ({date} - {date}); date_diff('day', {time}, {time});
        date_diff('hour', {time}, {date}); date_diff('month', {date}, {time}); date_diff('week', {time}, {time});
        date_diff('year', {time}, {time}); date_diff('quarter', {time}, {time}); hour(to_timestamp({int}))
    """,
    "small": "({int} % 7); length({text})",
    "decimal": """
        ({int} * 0.25); ({int} * 0.017453292519); ({int} + {decimal}); ({decimal} - {decimal}); ({decimal} * {decimal});
        ({decimal} % {decimal}); (- {decimal}); abs({decimal}); round({decimal}); round({decimal}, 1); floor({decimal});
        ceil({decimal}); trunc({decimal}); if({bool}, 2.5, {int}); {double}::decimal(12, 2); {decimal}::decimal(6, 1)
    """,
    "double": """
        ({double} + {double}); ({double} - {int}); ({double} * {decimal}); ({double} / {double}); ({int} / {int});
        ({double} / 10); ({double} + 0.1 + 0.2); ({int} / {decimal}); ({double} // {double}); ({double} % {double});
        (- {double}); abs({double}); sqrt({double}); round({double}); round({double}, 2); round({double}, -1);
        floor({double}); ceil({double}); trunc({double}); floor({int}); {decimal}::double; {int}::double;
        try_cast({text} as double); ({double}::float * 3)::double; ({int}::float / 7)::double; epoch({time});
        epoch({time} - {time}); radians({double}); degrees({double}); floor(log10({int} % 100000)); ceil(log2({small}));
        pow({small}, 3); ({int} % 1000) ** 2
    """,
    "text": """
        concat({text}, {text}); ({text} || {text}); concat({int}, '_', {bool}); concat_ws({text}, {text}, {int});
        {decimal}::varchar; {double}::varchar; {date}::varchar; {time}::varchar; lower({text}); upper({text});
        substring({text}, {small}, {small}); substr({text}, {small}); left({text}, {small}); right({text}, {small});
        ({text})[{small}:{small}]; ({text})[:{small}]; ({text})[{small}:]; ({text})[{small}]; trim({text});
        ltrim({text}, 'a1'); rtrim({text}); replace({text}, 'a', '\\1'); split_part({text}, ' ', {small});
        dayname({time}); monthname({date}); strftime({time}, '%Y-%m/%d %H:%M:%S %a %B %j %V %u %w')
    """,
    "bool": """
        ({int} = {int}); ({int} < {decimal}); ({double} >= {int}); ({double} = {double}); ({double} < {double});
        ({decimal} <= {decimal}); ({text} = {text}); ({text} < {text}); ({text} != {text}); ({time} > {date});
        ({time} < '2000-01-01'); ({bool} > {bool}); ({bool} and {bool}); ({bool} or {bool}); (not {bool});
        ({int} between {int} and {decimal}); ({double} not between 0 and {double}); ({int} is null);
        ({text} is not null); ({int} in (1, 2, {int})); ({text} not in ('a', {text})); ({double} in (0.5, {int}));
        ({int} is distinct from {int}); ({bool} is true); ({text} like 'a%'); ({text} not ilike '_É%');
        contains({text}, '.'); starts_with({text}, '1'); ends_with({text}, 'é'); isnan({double}); isfinite({double});
        {int}::boolean; try_cast({text} as boolean)
    """,
    "time": """
        ({time} + interval 90 minute); ({time} - interval 3 day); {date}::timestamp; date_trunc('month', {time});
        date_trunc('week', {time}); date_trunc('hour', {time}); date_trunc('quarter', {date});
        epoch_ms({int} % 10000000000000); ({time}::varchar || '')::timestamp
    """,
    "date": """
        {time}::date; ({date} + {small}::int); last_day({time}); make_date(2024, {small}, {small} + 26);
        left({time}::varchar, 16)::date
    """,
    # These may differ in the last bit, so no other expression takes them.
    "smooth": """
        ln({double}); log({double}); log2({int}); log(3, {double}); exp({double}); pow({double}, {decimal});
        sin({double}); cos({int}); ln(1 + abs({double}))
    """,
}
KINDS = [kind for kind in _TEMPLATES if kind != "small"]


def templates(kind):
    """Each of which is of that kind."""
    shared = [] if kind in ("smooth", "small") else _choices(_ANY_KIND.replace("{0}", f"{{{kind}}}"))
    return _choices(_TEMPLATES[kind]) + shared


def filled(template, random, columns, depth):
    return re.sub(r"\{(\w+)\}", lambda slot: expression(slot[1], random, columns, depth), template)


def expression(kind, random, columns, depth):
    """`columns` has SQL for some columns of each kind."""
    if kind == "smooth" or (depth > 0 and random.random() < 0.7):
        return filled(random.choice(templates(kind)), random, columns, depth - 1)
    is_column = columns.get(kind) and random.random() < 0.75
    return random.choice(columns[kind] if is_column else _choices(_CONSTANTS[kind]))
