"""Write thirteen small, messy, invented input files into the current directory."""

import csv
import io
import random
import re
import zipfile
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook
from openpyxl.styles import Font
from reportlab.lib import colors
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, PageBreak, Paragraph, SimpleDocTemplate, Table

REGIONS = ["North", "South", "East", "West"]
PRICES = {"Widget": 24.5, "Gadget": 89.0, "Cable": 7.25, "Monitor": 310.0, "Dock": 145.0}
NEW_YEAR = date(2024, 1, 1)
STYLES = getSampleStyleSheet()


def save_csv(name: str, rows: Sequence[Sequence[object]], encoding: str, delimiter: str = ",") -> None:
    """Write rows as CSV with Windows line endings."""
    with Path(name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def save_workbook(name: str, book: Workbook) -> None:
    """Save a workbook with every timestamp fixed, so that its bytes repeat."""
    buffer = io.BytesIO()
    book.save(buffer)
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(name, "w") as target:
        for member in source.namelist():
            data = source.read(member)
            if member == "docProps/core.xml":
                data = re.sub(rb"\d{4}-\d\d-\d\dT[\d:]+Z", b"2025-01-06T09:00:00Z", data)
            target.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)


def draw_footer(canvas: Canvas, document: SimpleDocTemplate) -> None:
    """Draw the running footer of a PDF page."""
    canvas.setFont("Helvetica", 8)
    canvas.drawString(72, 36, f"Company A - Confidential - Page {document.page}")


def save_pdf(name: str, title: str, story: list[Flowable]) -> None:
    """Build a PDF with a footer on every page and fixed metadata."""
    document = SimpleDocTemplate(name, title=title, author="Company A", invariant=True)
    document.build(story, onFirstPage=draw_footer, onLaterPages=draw_footer)


def paragraph(text: str, style: str = "BodyText") -> Paragraph:
    """Return a paragraph in one of the sample styles."""
    return Paragraph(text, STYLES[style])


def ruled_table(rows: list[list[str]]) -> Table:
    """Return a ruled table whose header repeats on each page."""
    style = [("GRID", (0, 0), (-1, -1), 0.5, colors.black), ("BACKGROUND", (0, 0), (-1, 0), colors.lightgrey)]
    return Table(rows, style=style, repeatRows=1, spaceBefore=12, spaceAfter=12)


def write_sales() -> None:
    """Write a CSV with a BOM, currency signs, three date formats, duplicates and a footer."""
    rng = random.Random(1)
    rows: list[list[object]] = []
    for number in range(900):
        day = date(2022, 1, 1) + timedelta(days=int(1096 * rng.random() ** 0.8))
        written = day.strftime(rng.choice(["%Y-%m-%d", "%m/%d/%Y", "%d %b %Y"]))
        region = rng.choice(REGIONS)
        region = rng.choice([region] * 5 + [region.upper(), f" {region.lower()} "])
        product = rng.choice(list(PRICES))
        quantity = rng.randint(1, 12)
        amount = f"${quantity * PRICES[product]:,.2f}"
        amount = rng.choices([amount, f"({amount})", "N/A"], [95, 3, 2])[0]
        rows.append([f"SO-{1000 + number}", written, f"Customer {rng.randint(1, 310)}", region, product, quantity, amount])
    rows += rng.sample(rows, 25)
    header = ["Order ID", "Order Date", "Customer", "Region ", "Product", "Qty", "Amount"]
    save_csv("sales_export.csv", [header, *rows, [], [f"Total rows: {len(rows)}"], ["Exported 2025-01-06"]], "utf-8-sig")


def write_customers() -> None:
    """Write a CSV of customers with inconsistent flags, missing values and misspelt industries."""
    rng = random.Random(2)
    industries = ["Retail", "retail ", "Retial", "Healthcare", "Health care", "Manufacturing", "Manufactoring", "Education", "EDUCATION"]
    rows: list[list[object]] = [["customer", "industry", "plan", "tenure_months", "monthly_fee", "support_tickets", "churned"]]
    for number in range(1, 301):
        plan, base = rng.choice([("Basic", 20), ("Plus", 45), ("Pro", 90)])
        tenure = rng.randint(1, 60)
        tickets = rng.randint(0, 8)
        risk = 1 / (1 + np.exp(0.06 * tenure - 0.45 * tickets + base / 80))
        churned = rng.choice(["Yes", "Y", "yes"] if rng.random() < risk else ["No", "N", "no"])
        fee = "unknown" if rng.random() < 0.05 else f"{base + rng.uniform(-5, 5):.2f}"
        rows.append([f"Customer {number}", rng.choice(industries), plan, tenure, fee, tickets, churned])
    save_csv("customers.csv", rows, "utf-8")


def write_german_revenue() -> None:
    """Write a cp1252 CSV with title lines, semicolons, decimal commas and a sum row."""
    rng = random.Random(3)
    german = str.maketrans(",.", ".,")
    rows = [["Umsatzübersicht 2024"], ["Beträge in €"], ["Datum", "Filiale", "Warengruppe", "Umsatz", "Rabatt %"]]
    total = 0.0
    for offset in range(366):
        for branch in ["Nord", "Süd", "West"]:
            amount = round(rng.uniform(400, 2600), 2)
            total += amount
            day = f"{NEW_YEAR + timedelta(days=offset):%d.%m.%Y}"
            group = rng.choice(["Getränke", "Gemüse", "Süßwaren"])
            rows.append([day, branch, group, f"{amount:,.2f} €".translate(german), rng.choice(["0", "2,5", "7,5", "-"])])
    rows.append(["Summe", "", "", f"{total:,.2f} €".translate(german), ""])
    save_csv("umsatz_2024.csv", rows, "cp1252", ";")


def write_japanese_sales() -> None:
    """Write a Shift JIS CSV with Japanese dates, full-width digits and half-width kana."""
    rng = random.Random(4)
    wide = str.maketrans("0123456789", "".join(chr(0xFF10 + digit) for digit in range(10)))
    rows = [["日付", "店舗", "分類", "売上金額"]]
    for month in range(1, 13):
        for store in ["北店", "南店", "中央店"]:
            for category in ["食品", rng.choice(["ドリンク", "ﾄﾞﾘﾝｸ"]), "日用品"]:
                amount = f"{rng.randint(200, 700) * 1000 + month * 9000:,}円"
                rows.append([f"2024年{month}月1日", store, category, amount.translate(wide) if rng.random() < 0.1 else amount])
    save_csv("uriage_2024.csv", rows, "shift_jis")


def write_budget() -> None:
    """Write a workbook of regional sheets with titles, merged headers and formulas that have no cached values."""
    rng = random.Random(5)
    book = Workbook()
    book.active.title = "Notes"
    book.active.append(["All figures in USD. Q4 actuals are provisional."])
    for region in REGIONS:
        sheet = book.create_sheet(region)
        sheet.append([f"Budget vs actual 2024: {region}"])
        sheet["A1"].font = Font(bold=True, size=14)
        sheet.append([])
        sheet.append(["Department", "Q1", None, "Q2", None, "Q3", None, "Q4", None, "Year", None])
        sheet.append([None, *["Budget", "Actual"] * 5])
        for cells in ["A1:K1", "A3:A4", "B3:C3", "D3:E3", "F3:G3", "H3:I3", "J3:K3"]:
            sheet.merge_cells(cells)
        for row, department in enumerate(["Sales", "Marketing", "IT", "Operations", "Finance", "Support"], start=5):
            figures: list[int] = []
            for _ in range(4):
                budget = rng.randint(20, 90) * 1000
                figures += [budget, round(budget * rng.uniform(0.82, 1.25))]
            sheet.append([department, *figures, f"=B{row}+D{row}+F{row}+H{row}", f"=C{row}+E{row}+G{row}+I{row}"])
        sheet.append(["Total", *[f"=SUM({column}5:{column}10)" for column in "BCDEFGHIJK"]])
    save_workbook("budget_2024.xlsx", book)


def write_inventory() -> None:
    """Write a workbook of stock and suppliers with untidy keys, numbers as text and merged categories."""
    rng = random.Random(6)
    book = Workbook()
    stock = book.active
    stock.title = "Stock"
    stock.append(["Warehouse count, 31 December 2024"])
    stock.append([])
    stock.append(["Category", "SKU", "Supplier ID", "On hand", "Weekly demand", "Unit cost", "Value"])
    for index in range(60):
        row = index + 4
        count = rng.randint(0, 400)
        on_hand = rng.choice([count] * 5 + [f"{count} pcs"])
        supplier = rng.choice(["S{}", "S{}", "s{} "]).format(rng.randint(1, 7))
        category = ["Parts", "Tools", "Packaging", "Safety"][index // 15]
        cost = round(rng.lognormvariate(2.5, 0.9), 2)
        stock.append([category, f"{index + 1:05d}", supplier, on_hand, rng.randint(2, 60), cost, f"=D{row}*F{row}"])
    stock.append(["Total", None, None, "=SUM(D4:D63)", None, None, "=SUM(G4:G63)"])
    for row in range(4, 64, 15):
        stock.merge_cells(f"A{row}:A{row + 14}")
    suppliers = book.create_sheet("Suppliers")
    suppliers.append(["Supplier ID", "Supplier", "Lead time (days)"])
    for number in range(1, 7):
        suppliers.append([f"S{number}", f"Supplier {number}", rng.choice([7, 14, 21, 35])])
    save_workbook("inventory.xlsx", book)


def write_survey() -> None:
    """Write a survey workbook with a second header row, Likert labels, repeat responses and free text."""
    rng = random.Random(7)
    scale = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
    bad = ["Too many meetings and terrible tools", "Pay is poor and the workload is stressful", "Slow laptop, frustrating tools"]
    good = ["Great team and helpful manager", "I love the flexible hours", "Good training and a friendly team"]
    book = Workbook()
    sheet = book.active
    sheet.title = "Responses"
    sheet.append(["ID", "Team", "Work mode", "Q1", "Q2", "Q3", "Score", "Comment"])
    sheet.append(["Respondent", "Your team", "Where you work", "I feel valued", "I have good tools", "I plan to stay", "0-10", "Optional"])
    for number in range(1, 181):
        team = rng.randrange(3)
        mood = rng.gauss(1.9 + 0.35 * team, 0.9)
        answers = [None if rng.random() < 0.04 else scale[min(4, max(0, round(rng.gauss(mood, 0.6))))] for _ in range(3)]
        score = min(10, max(0, round(rng.gauss(2 * mood + 2, 1))))
        comment = rng.choice([*(good if mood > 2 else bad), None, "-"])
        for _ in range(2 if number % 45 == 0 else 1):
            sheet.append([number, f"Team {'ABC'[team]}", rng.choice(["Remote", "Office"]), *answers, score, comment])
    save_workbook("survey.xlsx", book)


def write_events() -> None:
    """Write Parquet click events with UTC times, a struct column, nulls and duplicates."""
    rng = random.Random(8)
    rows: list[dict[str, object]] = []
    for user in range(1, 601):
        variant = rng.choice("AB")
        device = {"os": rng.choice(["iOS", "Android", "Windows", None]), "app_version": rng.choice(["1.9", "2.0"])}
        first = datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(28 * 1440))
        for visit in range(rng.randint(1, 4)):
            moment = first + timedelta(minutes=rng.randrange(35 * 1440) if visit else 0)
            for event in ["view", "cart", "checkout", "purchase"]:
                user_id = None if rng.random() < 0.02 else user
                rows.append({"event_id": len(rows), "user_id": user_id, "ts": moment, "event": event, "variant": variant, "device": device})
                moment += timedelta(seconds=rng.randint(10, 400))
                if rng.random() > (0.56 if variant == "A" else 0.63):
                    break
    rows += rng.sample(rows, 40)
    pq.write_table(pa.Table.from_pylist(rows), "events.parquet")


def write_orders() -> None:
    """Write Parquet orders with lists of structs, nullable lists of tags and decimal fees."""
    rng = random.Random(9)
    rows: list[dict[str, object]] = []
    for number in range(1, 801):
        products = rng.sample(list(PRICES), rng.randint(1, 3))
        if "Monitor" in products and "Cable" not in products and rng.random() < 0.6:
            products.append("Cable")
        order = {
            "order_id": number,
            "customer": f"Customer {rng.randint(1, 200)}",
            "placed_at": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(365 * 1440)),
            "items": [{"product": product, "qty": rng.randint(1, 5), "price": PRICES[product]} for product in products],
            "tags": rng.choice([None, [], ["gift"], ["promo"], ["promo", "express"]]),
            "shipping_fee": rng.choice([None, Decimal("4.99"), Decimal("12.50")]),
        }
        rows.append(order)
    pq.write_table(pa.Table.from_pylist(rows), "orders.parquet")


def write_meter() -> None:
    """Write hourly Parquet readings that cross a clock change, with gaps, nulls and sentinel values."""
    rng = np.random.default_rng(10)
    times = pd.date_range("2024-02-15", periods=24 * 70, freq="h", tz="Europe/Berlin")
    daily = np.sin((times.hour.to_numpy() - 8) * np.pi / 12)
    temperature = np.linspace(3, 13, len(times)) + 4 * daily + rng.normal(0, 1.5, len(times))
    load = 60 + 18 * daily - 1.2 * temperature + 10 * (times.dayofweek < 5) + rng.normal(0, 2, len(times))
    load[rng.choice(len(times), 8, replace=False)] += 60
    load[rng.choice(len(times), 30, replace=False)] = np.nan
    temperature[rng.choice(len(times), 12, replace=False)] = -999
    frame = pd.DataFrame({"timestamp": times, "kwh": load.round(2), "temp_c": temperature.round(1)})
    frame.drop(index=range(500, 509)).to_parquet("meter.parquet", index=False)


def write_statement() -> None:
    """Write a PDF bank statement whose ruled table runs over several pages."""
    rng = random.Random(11)
    payees = ["CARD Grocery Store", "CARD Fuel Station", "CARD Coffee Shop", "DD Electric Utility", "CARD Online\nMarketplace"]
    rows = [["Date", "Description", "Debit", "Credit", "Balance"]]
    balance = 2500.0
    for index in range(90):
        day = f"{NEW_YEAR + timedelta(days=2 * index):%d/%m/%Y}"
        if index % 15 == 1:
            balance += 1800
            rows.append([day, "Salary Company A", "", "1,800.00", f"{balance:,.2f}"])
        else:
            amount = round(rng.uniform(4, 220), 2)
            balance -= amount
            rows.append([day, f"{rng.choice(payees)} #{rng.randint(100, 999)}", f"{amount:,.2f}", "", f"{balance:,.2f}"])
    story = [paragraph("Account statement", "Title"), paragraph("Opening balance: 2,500.00"), ruled_table(rows)]
    save_pdf("statement.pdf", "Account statement", [*story, paragraph(f"Closing balance: {balance:,.2f}")])


def write_report() -> None:
    """Write a three-page PDF report with headings, prose and a ruled table that has footnote marks."""
    table = [
        ["Region", "2022", "2023", "2024", "Change"],
        ["North", "3,950", "4,210", "4,820", "610"],
        ["South", "3,100", "3,340", "3,105*", "(235)"],
        ["East", "2,480", "2,760", "3,290", "530"],
        ["West", "n/a", "1,150", "1,685", "535"],
        ["Total", "9,530", "11,460", "12,900", "1,440"],
    ]
    story = [
        paragraph("Annual report 2024", "Title"),
        paragraph("1. Overview", "Heading1"),
        paragraph("Revenue grew 12.6% to $12.9 million in 2024. Growth came from new customers in the North and East regions."),
        paragraph("Operating margin rose to 14.2% as shipping costs fell. Customer retention reached 91%, the best result in five years."),
        paragraph("The board approved a new warehouse on 14 March 2024. The warehouse cost $1.4 million and opened in September."),
        PageBreak(),
        paragraph("2. Regional results", "Heading1"),
        paragraph("Revenue is shown in thousands of dollars. The South region lost two large customers during the year."),
        ruled_table(table),
        paragraph("* Includes a one-time refund of $120,000."),
        PageBreak(),
        paragraph("3. Risks", "Heading1"),
        paragraph("Supplier concentration is the main risk. Supplier 3 provides 38% of all parts, and a delay would reduce revenue."),
        paragraph("Currency risk is limited. Shipping costs could rise again if fuel prices increase."),
        paragraph("4. Outlook", "Heading1"),
        paragraph("We expect revenue growth of 8% to 10% in 2025. A second supplier of parts will be signed by 30 June 2025."),
    ]
    save_pdf("annual_report.pdf", "Annual report 2024", story)


def write_invoices() -> None:
    """Write a PDF of six one-page invoices with mixed date formats and one wrong total."""
    rng = random.Random(12)
    story: list[Flowable] = []
    for number in range(1, 7):
        day = NEW_YEAR + timedelta(days=41 * number)
        lines = [(product, rng.randint(1, 9)) for product in rng.sample(list(PRICES), 3)]
        total = sum(PRICES[product] * count for product, count in lines) + (90 if number == 4 else 0)
        rows = [[product, str(count), f"${PRICES[product]:,.2f}", f"${PRICES[product] * count:,.2f}"] for product, count in lines]
        story += [
            paragraph(f"Invoice INV-{2400 + number}", "Heading1"),
            paragraph(f"Date: {day.strftime('%B %d, %Y' if number % 2 else '%Y-%m-%d')}"),
            paragraph(f"Bill to: Customer {rng.randint(1, 40)}"),
            paragraph(f"Account no: 0000-{rng.randint(1000, 9999)}-{rng.randint(1000, 9999)}"),
            ruled_table([["Item", "Qty", "Unit price", "Amount"], *rows]),
            paragraph(f"Total due: ${total:,.2f}"),
            PageBreak(),
        ]
    save_pdf("invoices.pdf", "Invoices 2024", story[:-1])


def main() -> None:
    """Write every input file."""
    write_sales()
    write_customers()
    write_german_revenue()
    write_japanese_sales()
    write_budget()
    write_inventory()
    write_survey()
    write_events()
    write_orders()
    write_meter()
    write_statement()
    write_report()
    write_invoices()


if __name__ == "__main__":
    main()
