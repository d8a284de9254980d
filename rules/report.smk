METRICS = f"{RESULTS}/tables/metrics.csv"


rule report_tables:
    localrule: True
    input:
        results=expand(MEASUREMENTS, domain=DOMAINS),
    output:
        report(METRICS, category="Tables"),
        report(expand(f"{RESULTS}/tables/{{name}}.csv", name=TABLES), category="Tables"),
        expand(f"{RESULTS}/tables/{{name}}.{{format}}", name=TABLES, format=["md", "tex"]),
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
        scenes=SCENES,
        manifests=expand(MANIFEST, method=study.methods, allow_missing=True),
        frames=FRAMES if study.report.show_real_frames else [],
    output:
        out=report(f"{FIGURES}/contact_sheet.png", category="Figures", subcategory="{domain}"),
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
        scenes=SCENES,
        model=STUDENT,
        colors=COLORS_IF_ENABLED,
    output:
        out=report(f"{FIGURES}/control_ablation.png", category="Figures", subcategory="{domain}"),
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
        curves=lambda w: [f"{plan[w].work}/curves/{name}" for name in plan[w].trainings],
    output:
        out=report(f"{FIGURES}/training_curves.png", category="Figures", subcategory="{domain}"),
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
        results=MEASUREMENTS,
    output:
        out=report(f"{FIGURES}/label_budget.png", category="Figures", subcategory="{domain}"),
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
        results=MEASUREMENTS,
    output:
        out=report(f"{FIGURES}/quality_against_time.png", category="Figures", subcategory="{domain}"),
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
        record=RECORD,
        results=MEASUREMENTS,
    output:
        out=f"{DATASET}/README.md",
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
        metrics=METRICS,
        figures=plan.figures(),
        records=expand(RECORD, domain=DOMAINS, method=study.methods),
    output:
        out=report(f"{RESULTS}/report.html", category="Report"),
    params:
        **call(
            "report.page:write_page",
            logs=lambda w: LOGS,
            settings=plan.public_settings(),
            headline_row=plan.headline_row,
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
        f"{RESULTS}/report.html",
        expand(f"{DATASET}/README.md", domain=DOMAINS, method=study.methods),
