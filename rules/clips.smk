rule clips_simulate:
    output:
        out=directory(paths.clip_scenes),
    wildcard_constraints:
        domain=plan.domain_pattern("clips", is_given=False),
    params:
        **call(
            "simulate.clips:simulate_clips",
            settings=study.clips.part(Filming),
            shape=lambda w: plan[w].shape,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/clips_simulate/{{domain}}.log",
    threads: cpus("clips_simulate")
    resources:
        **request("clips_simulate"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


use rule clips_simulate as clips_import with:
    wildcard_constraints:
        domain=plan.domain_pattern("clips", is_given=True),
    params:
        **call(
            "data.clips:import_clips",
            watch=lambda w: plan[w].clips_digest,
            source=lambda w: plan[w].settings.clips,
        ),
    log:
        f"{LOGS}/clips_import/{{domain}}.log",
    threads: cpus("clips_import")
    resources:
        **request("clips_import"),


rule clips_translate:
    input:
        unpack(lambda w: plan.recipe(w).files(shard=None)),
        scenes=paths.clip_scenes,
        frames=paths.frames,
    output:
        out=directory(paths.clips),
    params:
        **clips_call(
            "make_clips",
            count=lambda w: study.clips.max_clips.get(w.method),
            carry=study.clips.carry,
            frames_per_second=study.clips.frames_per_second,
            recipe=lambda w: to_jsonable_python(plan.recipe(w).record),
            credits=lambda w: plan.recipe(w).clip_credits,
        ),
    log:
        f"{LOGS}/clips_translate/{{domain}}/{{method}}.log",
    threads: cpus("clips_translate")
    resources:
        **request("clips_translate"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


use rule clips_translate as clips_unsteady with:
    input:
        unpack(lambda w: plan.recipe(w).files(shard=None)),
        scenes=paths.clip_scenes,
    output:
        out=directory(paths.unsteady_clips),
    params:
        **clips_call("translate_clips", count=lambda w: study.clips.compared_of(w.method), carry=None),
    log:
        f"{LOGS}/clips_unsteady/{{domain}}/{{method}}.log",
    threads: cpus("clips_unsteady")
    resources:
        **request("clips_unsteady"),


rule clips_score:
    input:
        clips=lambda w: plan.clip_folder(w.domain, w.way, w.method),
    output:
        out=paths.clip_scores,
    params:
        **call(
            "evaluate.temporal:score_clips",
            watch=lambda w: model_digest(study.evaluate.networks.frechet),
            count=lambda w: study.clips.compared_of(w.method),
            network=study.evaluate.networks.frechet,
            shape=lambda w: plan[w].shape,
        ),
    log:
        f"{LOGS}/clips_score/{{domain}}/{{way}}/{{method}}.log",
    threads: cpus("clips_score")
    resources:
        **request("clips_score"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule clips_table:
    localrule: True
    input:
        scores=[fill(paths.clip_scores, domain=d, way=way, method=m) for d in DOMAINS for way, m in plan.clip_rows.values()],
        references=[plan.feature_file(domain, "reference", study.evaluate.networks.frechet) for domain in DOMAINS],
    output:
        expand(paths.table, name="temporal", format=["csv", "md", "tex"]),
    params:
        **call(
            "report.temporal:write_temporal",
            domains=DOMAINS,
            rows=list(plan.clip_rows),
            networks=study.evaluate.networks,
        ),
    log:
        f"{LOGS}/clips_table.log",
    threads: cpus("clips_table")
    resources:
        **request("clips_table"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


use rule clips_table as clips_slices with:
    input:
        folders=lambda w: [plan.clip_folder(w.domain, *row) for row in plan.clip_rows.values()],
    output:
        out=fill(paths.figure, name="time_slices"),
    params:
        **call("report.temporal:draw_slices", rows=list(plan.clip_rows)),
    log:
        f"{LOGS}/clips_slices/{{domain}}.log",
    threads: cpus("clips_slices")
    resources:
        **request("clips_slices"),


rule clips:
    input:
        rules.clips_table.output,
        expand(rules.clips_slices.output, domain=DOMAINS),
