rule report_tables:
    localrule: True
    input:
        results=expand(paths.measurements, domain=DOMAINS),
    output:
        report(paths.metrics, category="Tables"),
        report(expand(paths.table, name=TABLES, format="csv"), category="Tables"),
        expand(paths.table, name=TABLES, format=["md", "tex"]),
    params:
        **call("report.tables:write_tables"),
    log:
        f"{LOGS}/report_tables.log",
    threads: cpus("report_tables")
    resources:
        **request("report_tables"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report_sheet:
    localrule: True
    input:
        scenes=paths.scenes,
        manifests=expand(paths.manifest, method=study.methods, allow_missing=True),
        frames=paths.frames if study.report.show_real_frames else [],
    output:
        out=report(fill(paths.figure, name="contact_sheet"), category="Figures", subcategory="{domain}"),
    params:
        **call("report.sheet:contact_sheet"),
    log:
        f"{LOGS}/report_sheet/{{domain}}.log",
    threads: cpus("report_sheet")
    resources:
        **request("report_sheet"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report_ablation:
    input:
        scenes=paths.scenes,
        model=paths.student,
        colors=COLORS_IF_ENABLED,
    output:
        out=report(fill(paths.figure, name="control_ablation"), category="Figures", subcategory="{domain}"),
    params:
        **call(
            "report.ablation:draw_ablation",
            controlnets=study.pretrained_controlnets,
            settings=study.paper_sampling.model_copy(update={"control": None}),
            seed=study.seed,
        ),
    log:
        f"{LOGS}/report_ablation/{{domain}}.log",
    threads: cpus("report_ablation")
    resources:
        **request("report_ablation"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report_curves:
    localrule: True
    input:
        curves=lambda w: plan.curves(w.domain),
    output:
        out=report(fill(paths.figure, name="training_curves"), category="Figures", subcategory="{domain}"),
    params:
        **call("report.charts:draw_curves"),
    log:
        f"{LOGS}/report_curves/{{domain}}.log",
    threads: cpus("report_curves")
    resources:
        **request("report_curves"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report_budgets:
    localrule: True
    input:
        results=paths.measurements,
    output:
        out=report(fill(paths.figure, name="label_budget"), category="Figures", subcategory="{domain}"),
    params:
        **call("report.charts:draw_budgets"),
    log:
        f"{LOGS}/report_budgets/{{domain}}.log",
    threads: cpus("report_budgets")
    resources:
        **request("report_budgets"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report_speed:
    localrule: True
    input:
        results=paths.measurements,
    output:
        out=report(fill(paths.figure, name="quality_against_time"), category="Figures", subcategory="{domain}"),
    params:
        **call("report.charts:draw_quality_against_time"),
    log:
        f"{LOGS}/report_speed/{{domain}}.log",
    threads: cpus("report_speed")
    resources:
        **request("report_speed"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report_card:
    localrule: True
    input:
        card=paths.card,
        results=paths.measurements,
    output:
        out=paths.scored_card,
    params:
        **call("report.card:write_scored_card", credits=lambda w: plan.recipe(w).credits),
    log:
        f"{LOGS}/report_card/{{domain}}/{{method}}.log",
    threads: cpus("report_card")
    resources:
        **request("report_card"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report_page:
    localrule: True
    input:
        metrics=paths.metrics,
        figures=plan.figures(),
        records=expand(paths.record, domain=DOMAINS, method=study.methods),
    output:
        out=report(paths.report, category="Report"),
    params:
        **call(
            "report.page:write_page",
            logs=lambda w: LOGS,
            settings=plan.public_settings(),
            delivered=runs.delivered(FAST),
            headline_row=runs.headline_row,
            credits=[credit for domain in study.domains.values() for credit in frame_credits(domain)],
        ),
    log:
        f"{LOGS}/report_page.log",
    threads: cpus("report_page")
    resources:
        **request("report_page"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule report:
    input:
        paths.report,
        expand(paths.scored_card, domain=DOMAINS, method=study.methods),
